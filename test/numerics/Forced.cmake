# Modules whose ops carry a strategy, so that each strategy and parameter is
# tested whatever the built-in table chooses. The classes are small, which lets
# the emulator run every family at every edge, and their sizes are odd, which
# leaves lanes and warps partly idle.
include(${PROJECT_SOURCE_DIR}/runtime/catalogue/Catalogue.cmake)

set(forced_types "")
set(forced_svds "")
set(forced_scans "")

# The built-in function of TEMPLATE, renamed, with ATTRIBUTES on its op. Any
# further argument is the function's target.
macro(force_function template type name attributes)
  set(op_attributes "{${attributes}}")
  gems_instantiate(forced_source_${type} ${template} ${type} ${type})
  unset(op_attributes)
  set(function_attributes gems.offer_only)
  if(${ARGC} GREATER 4)
    string(APPEND function_attributes ", gems.target = #gems.target<${ARGN}>")
  endif()
  string(REGEX REPLACE "@${template}_${type}\\(([^{]*){gems.offer_only"
         "@${template}_${name}(\\1{${function_attributes}"
         forced_source_${type} "${forced_source_${type}}")
  list(APPEND forced_types ${type})
endmacro()

# force_svd(NAME ROWS COLUMNS STRATEGY type...)
macro(force_svd name rows columns strategy)
  foreach(type ${ARGN})
    foreach(template svd svdvals)
      force_function(${template} ${type} ${name} "strategy = #gems.${strategy}, \
shape_class = #gems.shape_class<rows to ${rows}, columns to ${columns}>")
    endforeach()
    string(APPEND forced_svds "{\"${name}\", \"${type}\", ${rows}, ${columns}},\n")
  endforeach()
endmacro()

# force_scan(NAME STRATEGY type...)
macro(force_scan name strategy)
  foreach(type ${ARGN})
    force_function(cumprod ${type} ${name} "strategy = #gems.${strategy}")
    string(APPEND forced_scans "{\"${name}\", \"${type}\"},\n")
  endforeach()
endmacro()

force_svd(thread 5 3 "register_jacobi<scope = thread, warps = 2>" f16 f32 c64)
force_svd(lanes 11 7 "register_jacobi<scope = lanes>" bf16 f32 f64)
force_svd(split_lanes 13 10
  "register_jacobi<scope = lanes, columns = 4, row_lanes = 2, warps = 2>" f32 c128)
force_svd(block 20 13 "register_jacobi<scope = block, columns = 6, warps = 3>" f32 c64)
force_svd(elastic_block 50 7
  "register_jacobi<scope = block, row_lanes = 2, warps = 5, min_warps = 2>" f32 f64)
# Small tiles spread these over warps, and leave columns of padding.
force_svd(triangle 43 7 "qr_jacobi<columns = 4, tile_columns = 1, tile_registers = 8>" f32)
force_svd(split_triangle 37 5 "qr_jacobi<tile_columns = 3, warps = 3, split = true>" bf16)
force_svd(warp_pairs 37 9 "streamed_jacobi<pair_scope = warp, warps = 3>" f32 c128)
force_svd(block_pairs 70 3 "streamed_jacobi<pair_scope = block, warps = 2>" f32 f64)
# Narrow panels and fixed tiles take small matrices through every stage.
# The first has teams that relay their sums, and the second no room for its rows.
force_svd(bidiagonal 37 21 "bidiagonal<warps = 2, loads = 1, block_bytes = 512, \
direct_bytes = 0, panel = 4, tile = 32, vector_bytes = 48>" f32 c128)
force_svd(large_tiles 19 11 "bidiagonal<warps = 1, loads = 2, shared_bytes = 256, \
panel = 8, tile = 128, vector_bytes = 0>" f64 c64)
# SvdBlockTest.cpp picks the shapes for each size of cluster.
foreach(type f32 c128)
  force_function(svd ${type} team "strategy = #gems.block_bidiagonal<warps = 2>")
endforeach()
# With one warp, SvdReductionTest.cpp's rows take every count of slots.
force_function(svd c128 one_warp "strategy = #gems.bidiagonal<warps = 1, tile = 32>, \
shape_class = #gems.shape_class<columns from 100 to 256>")
# The chase has room for one window of f32 in shared memory, and none of c128.
force_svd(band 29 19 "bidiagonal<band_bytes = 0, band = 8, shared_bytes = 600, warps = 1, \
panel = 4, tile = 32>" f32 c128)
# SvdReductionTest.cpp picks the shapes for the default width.
foreach(type f64 c64)
  force_function(svd ${type} wide_band "strategy = #gems.bidiagonal<band_bytes = 0, tile = 32>")
endforeach()
foreach(type f32 c64)
  force_function(svd ${type} single_band
    "strategy = #gems.bidiagonal<band_bytes = 0, band = 8, tile = 32>" "f64 = slow")
endforeach()
force_svd(gram 150 5
  "gram<inner = #gems.bidiagonal<warps = 1, tile = 32>, aspect = 4, tile = 64>" f64 bf16)
force_svd(cholesky_qr 150 5
  "cholesky_qr<inner = #gems.register_jacobi<scope = lanes>, aspect = 4, tile = 32>" f16 c64)

force_scan(lane_rows "row_scan<items = 3, width = 16, warps = 2>" f32 c128)
force_scan(warp_rows "row_scan<items = 5, width = 128, warps = 8>" f32)
force_scan(columns "column_scan<items = 3, warps = 2, run_bytes = 16, blocks = 1>" f32)
force_scan(split_columns
  "column_scan<items = 5, warps = 4, run_bytes = 4, blocks = 16, split = true>" f32)
force_scan(whole_columns "column_scan<items = 7, warps = 4, whole_lines = true>" bf16)
force_scan(vectors
  "column_scan<items = 4, warps = 2, run_bytes = 32, blocks = 1, vectors = true>" f32 bf16)
force_scan(carry "tile_scan<warps = 2, tile_bytes = 2048>" f32 bf16)
force_scan(whole_lines
  "tile_scan<warps = 2, tile_bytes = 4096, whole_lines = true>" f32)
# Small tiles give the look-back several levels on a short line.
force_scan(lookback "tile_scan<warps = 1, tile_bytes = 1024, lookback = true>" f32 f64)
force_scan(chain
  "tile_scan<warps = 2, tile_bytes = 2048, lookback = true, chain = true>" f32 f64)

file(CONFIGURE OUTPUT ForcedSvds.inc CONTENT "@forced_svds@" @ONLY)
file(CONFIGURE OUTPUT ForcedScans.inc CONTENT "@forced_scans@" @ONLY)

# lib/libgems-forced-TYPE-TARGET.so. The objects lie in modules/, where a build
# without a compiler finds them.
list(REMOVE_DUPLICATES forced_types)
foreach(type IN LISTS forced_types)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/forced_${type}.mlir)
  file(CONFIGURE OUTPUT ${source} CONTENT "@forced_source_${type}@" @ONLY)
  foreach(target cpu cuda)
    if(GEMS_PREBUILT_MODULES)
      set(object ${GEMS_PREBUILT_MODULES}/forced/${type}-${target}.o)
    else()
      file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/modules/forced)
      set(object ${PROJECT_BINARY_DIR}/modules/forced/${type}-${target}.o)
      gems_compile(${object} ${source} --emit=object --target=${target})
    endif()
    add_library(gems-forced-${type}-${target} MODULE ${object})
    set_target_properties(gems-forced-${type}-${target} PROPERTIES LINKER_LANGUAGE C)
    add_dependencies(gems-numerics-test gems-forced-${type}-${target})
  endforeach()
endforeach()
