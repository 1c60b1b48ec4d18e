// Frozen: a tuning table of format 1. Add another; never edit it.
module attributes {gems.table_format = 1} {
  gems.rule "many" [f32, f64] #gems.shape_class<rows = 3, columns = 3, batch from 64, vectors = 1>
      -> #gems.register_jacobi<scope = thread, warps = 4>
  gems.rule "any" [f32, complex<f64>] #gems.shape_class<>
      -> #gems.streamed_jacobi<pair_scope = warp>
  gems.rule "rows" [f32] #gems.shape_class<unit_stride = 1, length from 16 to 64, bytes to 65536>
      -> #gems.row_scan<>
  gems.rule "few" [f32, i64] #gems.shape_class<strips to 8> -> #gems.tile_scan<lookback = true>
}
