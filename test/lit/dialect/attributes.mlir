// RUN: gems-opt %s | gems-opt | FileCheck %s

// Features are sorted, bounds on one feature are merged, and one that says
// nothing is dropped.
// CHECK-LABEL: @shape_classes
// CHECK-SAME: a = #gems.shape_class<>
// CHECK-SAME: b = #gems.shape_class<batch from 4096, columns to 3, rows = 3>
// CHECK-SAME: c = #gems.shape_class<rows from 17 to 32>
// CHECK-SAME: d = #gems.shape_class<rows = 8>
// CHECK-SAME: e = #gems.shape_class<>
func.func private @shape_classes() attributes {
  a = #gems.shape_class<>,
  b = #gems.shape_class<rows = 3, columns to 3, batch from 4096>,
  c = #gems.shape_class<rows from 17 to 32>,
  d = #gems.shape_class<rows from 8, rows to 8>,
  e = #gems.shape_class<rows from 0>}

// CHECK-LABEL: @strategies
// CHECK-SAME: a = #gems.register_jacobi<scope = thread>
// CHECK-SAME: b = #gems.register_jacobi<scope = lanes>
// CHECK-SAME: c = #gems.register_jacobi<scope = block, columns = 4, row_lanes = 2, warps = 8, min_warps = 2, resident = 3>
// CHECK-SAME: d = #gems.streamed_jacobi<pair_scope = warp>
// CHECK-SAME: e = #gems.streamed_jacobi<pair_scope = block, warps = 3>
// CHECK-SAME: f = #gems.row_scan<>
// CHECK-SAME: g = #gems.row_scan<items = 3, width = 16, warps = 1, resident = 5, ahead_bytes = 4096>
// CHECK-SAME: h = #gems.tile_scan<>
// CHECK-SAME: i = #gems.tile_scan<warps = 2, tile_bytes = 3072, run_bytes = 16, resident = 7, lookback = true>
// CHECK-SAME: j = #gems.tile_scan<whole_lines = true, ahead_bytes = 65536>
func.func private @strategies() attributes {
  a = #gems.register_jacobi<scope = thread>,
  b = #gems.register_jacobi<scope = lanes>,
  c = #gems.register_jacobi<resident = 3, scope = block, columns = 4, row_lanes = 2, warps = 8, min_warps = 2>,
  d = #gems.streamed_jacobi<pair_scope = warp>,
  e = #gems.streamed_jacobi<pair_scope = block, warps = 3>,
  f = #gems.row_scan<>,
  g = #gems.row_scan<items = 3, width = 16, warps = 1, resident = 5, ahead_bytes = 4096>,
  h = #gems.tile_scan<>,
  i = #gems.tile_scan<warps = 2, tile_bytes = 3072, run_bytes = 16, resident = 7, lookback = true>,
  j = #gems.tile_scan<ahead_bytes = 65536, whole_lines = true>}
