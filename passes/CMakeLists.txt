gems_tablegen(Passes.h.inc Passes.td -gen-pass-decls -name Gems)
gems_tablegen(PassOpInterfaces.h.inc Interfaces.td -gen-op-interface-decls)
gems_tablegen(PassOpInterfaces.cpp.inc Interfaces.td -gen-op-interface-defs)
gems_tablegen(StrategyInterface.h.inc Interfaces.td -gen-attr-interface-decls)
gems_tablegen(StrategyInterface.cpp.inc Interfaces.td -gen-attr-interface-defs)

# The built-in tuning table, as a string literal.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tables/h100.mlir)
file(READ tables/h100.mlir table)
file(CONFIGURE OUTPUT ${GEMS_GENERATED}/gems/Table.inc
     CONTENT "R\"table(@table@)table\"\n" @ONLY)

gems_compiler_library(gems_passes
  ${generated}
  Interfaces.cpp
  Pipeline.cpp
  dense/ApplyQ.cpp
  dense/Array.cpp
  dense/BlockedCholesky.cpp
  dense/Buffers.cpp
  dense/Cholesky.cpp
  dense/Contraction.cpp
  dense/ExpandProducts.cpp
  dense/Groups.cpp
  dense/Loops.cpp
  dense/Matmul.cpp
  dense/Model.cpp
  dense/Numbers.cpp
  dense/Parallel.cpp
  dense/Patch.cpp
  dense/Pieces.cpp
  dense/ProductGrid.cpp
  dense/Reductions.cpp
  dense/ReflectColumns.cpp
  dense/SplitFactor.cpp
  dense/SplitProduct.cpp
  emit/Control.cpp
  emit/Expr.cpp
  emit/Launch.cpp
  emit/Memory.cpp
  emit/Number.cpp
  emit/Poll.cpp
  emit/Tensors.cpp
  emit/TileCopy.cpp
  frontend/BindArrays.cpp
  frontend/CheckInput.cpp
  frontend/Elementwise.cpp
  frontend/Nesting.cpp
  frontend/Prepare.cpp
  frontend/Scalars.cpp
  frontend/Slices.cpp
  frontend/Source.cpp
  gpu/CopyElements.cpp
  gpu/CopyRuns.cpp
  gpu/Decompose.cpp
  gpu/Distribute.cpp
  gpu/LowerCooperative.cpp
  gpu/LowerTileCopies.cpp
  gpu/Outline.cpp
  gpu/PlanMemory.cpp
  gpu/Reduce.cpp
  gpu/Stage.cpp
  gpu/Tile.cpp
  scan/Affine.cpp
  scan/Box.cpp
  scan/ColumnAccess.cpp
  scan/ColumnScan.cpp
  scan/FuseScan.cpp
  scan/FuseSum.cpp
  scan/Gradient.cpp
  scan/GradientWalk.cpp
  scan/GroupScan.cpp
  scan/Lookback.cpp
  scan/Model.cpp
  scan/PlainRun.cpp
  scan/Recurrence.cpp
  scan/RowScan.cpp
  scan/RunningProduct.cpp
  scan/Runs.cpp
  scan/Scaled.cpp
  scan/Scan.cpp
  scan/Segments.cpp
  scan/Strategies.cpp
  scan/TileGradient.cpp
  scan/TilePlan.cpp
  scan/TileScan.cpp
  scan/Tiling.cpp
  select/Candidates.cpp
  select/Classify.cpp
  select/Draft.cpp
  select/FirstOf.cpp
  select/Guard.cpp
  select/Offer.cpp
  select/SelectStrategy.cpp
  select/Table.cpp
  svd/MakeTall.cpp
  svd/Model.cpp
  svd/Scaling.cpp
  svd/Strategies.cpp
  svd/band/ApplySweeps.cpp
  svd/band/Band.cpp
  svd/band/ChaseBulges.cpp
  svd/band/Packs.cpp
  svd/band/PanelQr.cpp
  svd/band/Rows.cpp
  svd/bidiagonal/Bidiagonalize.cpp
  svd/bidiagonal/DivideAndConquer.cpp
  svd/bidiagonal/GolubKahan.cpp
  svd/bidiagonal/Mailbox.cpp
  svd/bidiagonal/Multisection.cpp
  svd/bidiagonal/OneStage.cpp
  svd/bidiagonal/ReflectBack.cpp
  svd/bidiagonal/Secular.cpp
  svd/bidiagonal/Shuffle.cpp
  svd/bidiagonal/Team.cpp
  svd/bidiagonal/TeamPlan.cpp
  svd/jacobi/Completion.cpp
  svd/jacobi/Decompose.cpp
  svd/jacobi/Distribution.cpp
  svd/jacobi/ExpandFactorizations.cpp
  svd/jacobi/ExpandFormulas.cpp
  svd/jacobi/FuseSvd.cpp
  svd/jacobi/OnChip.cpp
  svd/jacobi/RegisterLayout.cpp
  svd/jacobi/RegisterSteps.cpp
  svd/jacobi/Registers.cpp
  svd/jacobi/SplitBatch.cpp
  svd/jacobi/Streamed.cpp
  svd/tall/CholeskyQr.cpp
  svd/tall/Gram.cpp
  svd/tall/Tall.cpp)
target_link_libraries(gems_passes PUBLIC gems_dialect)
