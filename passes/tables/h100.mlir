// The strategies for an H100. Of the rules that accept a call, the first runs.
// A rule whose kernel needs more shared memory than the device has accepts
// nothing there, so the later rules serve smaller GPUs.
module attributes {gems.table_format = 1} {

// SVD, a thread a matrix. Exact sizes spare the padding and all index arithmetic.
gems.rule "thread2" [f32, f64, complex<f32>] #gems.shape_class<rows = 2, columns = 2>
    -> #gems.register_jacobi<scope = thread>
gems.rule "thread3" [f32, f64, complex<f32>] #gems.shape_class<rows = 3, columns = 3>
    -> #gems.register_jacobi<scope = thread>
gems.rule "thread4" [f32] #gems.shape_class<rows = 4, columns = 4>
    -> #gems.register_jacobi<scope = thread>
gems.rule "thread4x4" [f16, bf16, f32, f64, complex<f32>] #gems.shape_class<rows to 4, columns to 4>
    -> #gems.register_jacobi<scope = thread>

// One or two columns.
gems.rule "lanes16x2" [f32, f64, complex<f32>] #gems.shape_class<rows to 16, columns to 2>
    -> #gems.register_jacobi<scope = lanes, row_lanes = 4>
gems.rule "lanes256x2" [f32, f64, complex<f32>] #gems.shape_class<rows to 256, columns to 2>
    -> #gems.register_jacobi<scope = lanes, row_lanes = 32>
gems.rule "block4096x2" [f32, f64, complex<f32>] #gems.shape_class<rows to 4096, columns to 2>
    -> #gems.register_jacobi<scope = block, row_lanes = 32, warps = 16, min_warps = 1>

// Few matrices wait on latency, so each gets more threads.
gems.rule "few16" [f32] #gems.shape_class<rows from 9 to 16, columns to 16, batch to 1024>
    -> #gems.register_jacobi<scope = lanes, row_lanes = 4>
gems.rule "few20" [f32] #gems.shape_class<rows from 17 to 20, columns to 20, batch to 512>
    -> #gems.register_jacobi<scope = lanes, row_lanes = 2>
gems.rule "few64x32" [f32] #gems.shape_class<rows from 21 to 64, columns to 32, batch to 256>
    -> #gems.register_jacobi<scope = block, row_lanes = 2, warps = 4>

// Lanes of a warp a matrix.
gems.rule "lanes8" [f16, bf16, f32] #gems.shape_class<rows to 8, columns to 8>
    -> #gems.register_jacobi<scope = lanes, columns = 4, row_lanes = 2, warps = 2>
gems.rule "lanes8" [f64, complex<f32>, complex<f64>] #gems.shape_class<rows to 8, columns to 8>
    -> #gems.register_jacobi<scope = lanes, row_lanes = 2>
gems.rule "lanes12x8" [f32] #gems.shape_class<rows to 12, columns to 8>
    -> #gems.register_jacobi<scope = lanes, columns = 4>
gems.rule "lanes12" [f32] #gems.shape_class<rows to 12, columns to 12>
    -> #gems.register_jacobi<scope = lanes>
gems.rule "lanes16" [f16, bf16, f32, f64, complex<f32>] #gems.shape_class<rows to 16, columns to 16>
    -> #gems.register_jacobi<scope = lanes>
gems.rule "lanes16" [complex<f64>] #gems.shape_class<rows to 16, columns to 16>
    -> #gems.register_jacobi<scope = lanes, row_lanes = 4>
gems.rule "lanes20" [f32] #gems.shape_class<rows to 20, columns to 20>
    -> #gems.register_jacobi<scope = lanes>
gems.rule "lanes24" [f32] #gems.shape_class<rows to 24, columns to 24>
    -> #gems.register_jacobi<scope = lanes>
gems.rule "lanes32" [f16, bf16, f32] #gems.shape_class<rows to 32, columns to 32>
    -> #gems.register_jacobi<scope = lanes, columns = 4, row_lanes = 2>
gems.rule "lanes32" [f64, complex<f32>] #gems.shape_class<rows to 32, columns to 32>
    -> #gems.register_jacobi<scope = lanes, row_lanes = 2>
gems.rule "lanes128x8" [f32, f64, complex<f32>] #gems.shape_class<rows to 128, columns to 8>
    -> #gems.register_jacobi<scope = lanes, row_lanes = 8>
gems.rule "lanes64x16" [f32] #gems.shape_class<rows to 64, columns to 16>
    -> #gems.register_jacobi<scope = lanes, columns = 4, row_lanes = 4>
gems.rule "lanes36" [f32] #gems.shape_class<rows to 36, columns to 36>
    -> #gems.register_jacobi<scope = lanes, columns = 4, row_lanes = 2>
gems.rule "lanes48" [f32] #gems.shape_class<rows to 48, columns to 48>
    -> #gems.register_jacobi<scope = lanes, columns = 6, row_lanes = 4>

// A block a matrix. With min_warps, the warps follow the rows.
gems.rule "block64x16" [f64, complex<f32>] #gems.shape_class<rows to 64, columns to 16>
    -> #gems.register_jacobi<scope = block, row_lanes = 4, warps = 2>
gems.rule "block32" [complex<f64>] #gems.shape_class<rows to 32, columns to 32>
    -> #gems.register_jacobi<scope = block, row_lanes = 2, warps = 4>
gems.rule "block2048x8" [f32] #gems.shape_class<rows to 2048, columns to 8>
    -> #gems.register_jacobi<scope = block, row_lanes = 8, warps = 8, min_warps = 1>
gems.rule "block1024x16" [f32] #gems.shape_class<rows to 1024, columns to 16>
    -> #gems.register_jacobi<scope = block, row_lanes = 4, warps = 8, min_warps = 1>
gems.rule "block512x16" [f64, complex<f32>] #gems.shape_class<rows to 512, columns to 16>
    -> #gems.register_jacobi<scope = block, row_lanes = 4, warps = 8, min_warps = 1>
gems.rule "block768x32" [f16, bf16, f32] #gems.shape_class<rows to 768, columns to 32>
    -> #gems.register_jacobi<scope = block, columns = 4, row_lanes = 4, warps = 8, min_warps = 1>
gems.rule "block1024x32" [f32] #gems.shape_class<rows to 1024, columns to 32>
    -> #gems.register_jacobi<scope = block, columns = 4, row_lanes = 4, warps = 8>
gems.rule "block384x32" [f64, complex<f32>] #gems.shape_class<rows to 384, columns to 32>
    -> #gems.register_jacobi<scope = block, row_lanes = 2, warps = 8, min_warps = 2>
gems.rule "block64" [f16, bf16, f32] #gems.shape_class<rows to 64, columns to 64>
    -> #gems.register_jacobi<scope = block, columns = 4, row_lanes = 2, warps = 2>
gems.rule "block64" [f64, complex<f32>] #gems.shape_class<rows to 64, columns to 64>
    -> #gems.register_jacobi<scope = block, warps = 4>
gems.rule "block64" [complex<f64>] #gems.shape_class<rows to 64, columns to 64>
    -> #gems.register_jacobi<scope = block, warps = 8>
gems.rule "block72" [f32] #gems.shape_class<rows to 72, columns to 72>
    -> #gems.register_jacobi<scope = block, columns = 6, row_lanes = 2, warps = 3>
gems.rule "block96" [f32] #gems.shape_class<rows to 96, columns to 96>
    -> #gems.register_jacobi<scope = block, columns = 6, row_lanes = 2, warps = 4>
gems.rule "block384x64" [f32] #gems.shape_class<rows to 384, columns to 64>
    -> #gems.register_jacobi<scope = block, columns = 4, row_lanes = 2, warps = 8, min_warps = 3>
gems.rule "block128" [f16, bf16, f32] #gems.shape_class<rows to 128, columns to 128>
    -> #gems.register_jacobi<scope = block, columns = 4, warps = 8>

// Everything else.
gems.rule "long" [f16, bf16, f32, f64, complex<f32>, complex<f64>] #gems.shape_class<columns to 4>
    -> #gems.streamed_jacobi<pair_scope = block>
gems.rule "streamed" [f16, bf16, f32, f64, complex<f32>, complex<f64>] #gems.shape_class<>
    -> #gems.streamed_jacobi<pair_scope = warp>

gems.rule "lookback" [f16, bf16, f32, f64, complex<f32>, complex<f64>, i1, ui8, i8, i16, i32, i64] #gems.shape_class<strips to 255, length from 16384> -> #gems.tile_scan<lookback = true>
gems.rule "tiles" [f16, bf16, f32, f64, complex<f32>, complex<f64>, i1, ui8, i8, i16, i32, i64] #gems.shape_class<> -> #gems.tile_scan<>
}
