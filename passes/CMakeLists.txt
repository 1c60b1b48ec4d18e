gems_tablegen(Passes.h.inc Passes.td -gen-pass-decls -name Gems)

# The built-in tuning table, as a string literal.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tables/h100.mlir)
file(READ tables/h100.mlir table)
file(CONFIGURE OUTPUT ${GEMS_GENERATED}/gems/Table.inc
     CONTENT "R\"table(@table@)table\"\n" @ONLY)

gems_compiler_library(gems_passes
  ${generated}
  Classify.cpp
  Decompose.cpp
  Distribute.cpp
  Features.cpp
  Guard.cpp
  LowerCooperative.cpp
  Offer.cpp
  Outline.cpp
  Pipeline.cpp
  PlanMemory.cpp
  SelectStrategy.cpp
  Source.cpp
  Tile.cpp
  emit/Control.cpp
  emit/Expr.cpp
  emit/Launch.cpp
  emit/Memory.cpp
  emit/Number.cpp
  emit/Poll.cpp
  fusion/FuseScan.cpp
  fusion/FuseSvd.cpp
  large/ApplyQ.cpp
  large/Array.cpp
  large/Bidiagonalize.cpp
  large/Cholesky.cpp
  large/Contraction.cpp
  large/Direct.cpp
  large/Division.cpp
  large/Gram.cpp
  large/Mailbox.cpp
  large/Matmul.cpp
  large/Multisection.cpp
  large/Parallel.cpp
  large/Pieces.cpp
  large/Scaling.cpp
  large/Stage.cpp
  large/Team.cpp
  linalg/Arrays.cpp
  linalg/BindArrays.cpp
  linalg/CheckInput.cpp
  linalg/Loops.cpp
  linalg/Prepare.cpp
  scan/Box.cpp
  scan/Gradient.cpp
  scan/GroupScan.cpp
  scan/Lookback.cpp
  scan/Product.cpp
  scan/RowScan.cpp
  scan/Scaled.cpp
  scan/Scan.cpp
  scan/TilePlan.cpp
  scan/TileScan.cpp
  svd/Completion.cpp
  svd/Decompose.cpp
  svd/Distribution.cpp
  svd/ExpandFactorizations.cpp
  svd/ExpandFormulas.cpp
  svd/OnChip.cpp
  svd/RegisterLayout.cpp
  svd/Registers.cpp
  svd/Staging.cpp
  svd/Streamed.cpp)
target_link_libraries(gems_passes PUBLIC gems_dialect)
