// One entry for each op, so that no test depends on the built-in tuning.
module attributes {gems.table_format = 1} {
  gems.rule "mine" [f32] #gems.shape_class<rows to 24, columns to 8>
      -> #gems.register_jacobi<scope = block, warps = 3>
  gems.rule "mine" [f32] #gems.shape_class<unit_stride = 1, length to 1024>
      -> #gems.row_scan<items = 4, width = 256, warps = 8>
}
