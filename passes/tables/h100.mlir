module attributes {gems.table_format = 1} {
gems.rule "thread2" [f32, f64, complex<f32>, complex<f64>] #gems.shape_class<rows = 2, columns = 2> -> #gems.register_jacobi<scope = thread, warps = 4>
gems.rule "thread3" [f32, f64, complex<f32>] #gems.shape_class<rows = 3, columns = 3> -> #gems.register_jacobi<scope = thread, warps = 4>
gems.rule "thread4" [f32, f64, complex<f32>] #gems.shape_class<rows to 4, columns to 4> -> #gems.register_jacobi<scope = thread, warps = 4>
gems.rule "thread16x2" [f32, f64, complex<f32>] #gems.shape_class<rows to 16, columns to 2> -> #gems.register_jacobi<scope = thread>
gems.rule "lanes8" [f16, bf16, f32, f64, complex<f32>, complex<f64>] #gems.shape_class<rows to 8, columns to 8> -> #gems.register_jacobi<scope = lanes>
gems.rule "lanes16" [f32, f64, complex<f32>] #gems.shape_class<rows to 16, columns to 16> -> #gems.register_jacobi<scope = lanes>
gems.rule "lanes32" [f16, bf16, f32] #gems.shape_class<rows to 32, columns to 32> -> #gems.register_jacobi<scope = lanes>
gems.rule "lanes32" [f64, complex<f32>] #gems.shape_class<rows to 32, columns to 32> -> #gems.register_jacobi<scope = lanes, row_lanes = 2>
gems.rule "block64" [f32, f64, complex<f32>] #gems.shape_class<rows to 64, columns to 64> -> #gems.register_jacobi<scope = block, warps = 4>
gems.rule "block128" [f32] #gems.shape_class<rows to 128, columns to 128> -> #gems.register_jacobi<scope = block, columns = 4, warps = 8>
gems.rule "tall32" [f32] #gems.shape_class<rows to 1024, columns to 32> -> #gems.register_jacobi<scope = block, row_lanes = 2, warps = 16, min_warps = 2>
gems.rule "long" [f16, bf16, f32, f64, complex<f32>, complex<f64>] #gems.shape_class<columns to 4> -> #gems.streamed_jacobi<pair_scope = block>
gems.rule "streamed" [f16, bf16, f32, f64, complex<f32>, complex<f64>] #gems.shape_class<> -> #gems.streamed_jacobi<pair_scope = warp>
gems.rule "rows" [f16, bf16, f32, f64, complex<f32>, complex<f64>, i1, ui8, i8, i16, i32, i64] #gems.shape_class<unit_stride = 1, bytes to 4194304, length from 16 to 1024> -> #gems.row_scan<width = 256>
gems.rule "lookback" [f16, bf16, f32, f64, complex<f32>, complex<f64>, i1, ui8, i8, i16, i32, i64] #gems.shape_class<strips to 255, length from 16384> -> #gems.tile_scan<lookback = true>
gems.rule "tiles" [f16, bf16, f32, f64, complex<f32>, complex<f64>, i1, ui8, i8, i16, i32, i64] #gems.shape_class<> -> #gems.tile_scan<>
}
