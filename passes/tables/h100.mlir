// The strategies for an H100. Of the rules that accept a call, the first runs.
// A rule whose kernel needs more shared memory than the device has accepts
// nothing there, so the later rules serve smaller GPUs.
// gems-tune sets the strategies from the cases beside this file (docs/tuning.md).
module attributes {gems.table_format = 1} {

// SVD, a thread a matrix. Exact sizes spare the padding and all index arithmetic.
gems.rule "thread2" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows = 2, columns = 2> -> #gems.register_jacobi<scope = thread, warps = 4>
gems.rule "thread3" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows = 3, columns = 3> -> #gems.register_jacobi<scope = thread>
gems.rule "thread4" [f16, bf16, f32] #gems.shape_class<rows = 4, columns = 4>
    -> #gems.register_jacobi<scope = thread>
gems.rule "thread4x2" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 4, columns to 2> -> #gems.register_jacobi<scope = thread, warps = 2>
gems.rule "thread4x4" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 4, columns to 4> -> #gems.register_jacobi<scope = thread>
gems.rule "thread5" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 5, columns to 5> -> #gems.register_jacobi<scope = thread>
gems.rule "thread6" [f16, bf16, f32, f64, complex<f32>]
    #gems.shape_class<rows to 6, columns from 5 to 6, batch from 2048> -> #gems.register_jacobi<scope = thread>

// Few matrices wait on latency. Each gets more threads, which rotate all its rows.
gems.rule "few16x2" [f16, bf16, f32] #gems.shape_class<rows to 16, columns to 2, batch to 16384, extra to 1>
    -> #gems.register_jacobi<scope = lanes, row_lanes = 4, warps = 2>
gems.rule "few8" [f16, bf16, f32] #gems.shape_class<rows to 8, columns to 8, batch to 6144>
    -> #gems.register_jacobi<scope = lanes, row_lanes = 2>
gems.rule "few16" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 16, columns to 16, batch to 1024>
    -> #gems.register_jacobi<scope = lanes, row_lanes = 4, warps = 2>
gems.rule "few20" [f16, bf16, f32] #gems.shape_class<rows from 17 to 20, columns from 9 to 20, batch to 512>
    -> #gems.register_jacobi<scope = block, row_lanes = 2, warps = 2>
gems.rule "few64x32" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 64, columns from 9 to 32, batch to 256>
    -> #gems.register_jacobi<scope = block, row_lanes = 2, warps = 4>

// Small squares gain too little from a QR factorisation.
gems.rule "lanes8" [f16, bf16, f32, f64, complex<f32>] #gems.shape_class<rows to 8, columns from 7 to 8>
    -> #gems.register_jacobi<scope = lanes, columns = 4, warps = 2>
gems.rule "lanes8" [complex<f64>] #gems.shape_class<rows to 8, columns from 5 to 8>
    -> #gems.register_jacobi<scope = lanes, warps = 2>
gems.rule "lanes12x8" [f16, bf16, f32] #gems.shape_class<rows to 12, columns from 7 to 8>
    -> #gems.register_jacobi<scope = lanes, columns = 4>
gems.rule "lanes12" [f16, bf16, f32] #gems.shape_class<rows to 12, columns from 9 to 12>
    -> #gems.register_jacobi<scope = lanes, warps = 2>
gems.rule "lanes16" [f16, bf16, f32] #gems.shape_class<rows to 16, columns from 13 to 16, batch to 6144>
    -> #gems.register_jacobi<scope = lanes>
gems.rule "values32" [f16, bf16, f32] #gems.shape_class<rows to 32, columns from 25 to 32, vectors = 0, batch from 2048>
    -> #gems.register_jacobi<scope = lanes, columns = 4>

// Any other matrix of few columns is reduced to a triangle first, in the same kernel.
gems.rule "triangle2" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 4096, columns to 2>
    -> #gems.qr_jacobi<tile_columns = 2, tile_registers = 32, warps = 8>
gems.rule "triangle4" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 2048, columns from 3 to 4>
    -> #gems.qr_jacobi<tile_columns = 4, tile_registers = 32, warps = 8>
gems.rule "triangle6" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 2048, columns from 5 to 6> -> #gems.qr_jacobi<warps = 12>
gems.rule "split8" [f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows from 65 to 2048, columns from 7 to 8>
    -> #gems.qr_jacobi<split = true>
gems.rule "triangle8" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 2048, columns from 7 to 8>
    -> #gems.qr_jacobi<registers = 32>

// With more columns the sweeps are long, and get a kernel of their own. The two rules
// of a class share the other kernels.
gems.rule "few_split12" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 2048, columns from 9 to 12, batch to 2047>
    -> #gems.qr_jacobi<registers = 32, split = true>
gems.rule "split12" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 2048, columns from 9 to 12>
    -> #gems.qr_jacobi<registers = 128, split = true>
gems.rule "few_split16" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 2048, columns from 13 to 16, batch to 2047>
    -> #gems.qr_jacobi<registers = 32, warps = 8, split = true>
gems.rule "split16" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 2048, columns from 13 to 16>
    -> #gems.qr_jacobi<registers = 128, warps = 8, split = true>
gems.rule "few_split24" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 2048, columns from 17 to 24, batch to 2047>
    -> #gems.qr_jacobi<registers = 32, tile_registers = 128, split = true>
gems.rule "split24" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 2048, columns from 17 to 24>
    -> #gems.qr_jacobi<registers = 128, tile_registers = 128, split = true>
gems.rule "few_split32" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 2048, columns from 25 to 32, batch to 2047>
    -> #gems.qr_jacobi<registers = 32, tile_registers = 128, split = true>
gems.rule "split32" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 2048, columns from 25 to 32>
    -> #gems.qr_jacobi<registers = 128, tile_registers = 128, split = true>

// For many matrices with their vectors, Jacobi beats bidiagonalisation a little further.
gems.rule "lanes36" [f16, bf16, f32]
    #gems.shape_class<rows to 36, columns from 33 to 36, batch from 256, vectors = 1>
    -> #gems.register_jacobi<scope = lanes, columns = 6, row_lanes = 4>
gems.rule "lanes48" [f16, bf16, f32]
    #gems.shape_class<rows to 48, columns from 33 to 48, batch from 256, vectors = 1>
    -> #gems.register_jacobi<scope = lanes, columns = 6, row_lanes = 4>

// Where f64 is slow, the narrower types take the routes of f64 in their own precision.
gems.rule "single_launch" [f16, bf16, f32, complex<f32>]
    #gems.shape_class<rows to 512, columns from 33 to 256> on #gems.target<f64 = slow>
    -> #gems.block_bidiagonal<by_cost = true>
gems.rule "single_narrow16" [f16, bf16, f32, complex<f32>]
    #gems.shape_class<rows from 129, columns to 16> on #gems.target<f64 = slow>
    -> #gems.narrow<inner = #gems.register_jacobi<scope = lanes, row_lanes = 4, warps = 2>>
gems.rule "single_narrow32" [f16, bf16, f32, complex<f32>]
    #gems.shape_class<rows from 129, columns to 32> on #gems.target<f64 = slow>
    -> #gems.narrow<inner = #gems.register_jacobi<scope = block, row_lanes = 2, warps = 4>>
gems.rule "single_gram64" [f16, bf16, f32, complex<f32>]
    #gems.shape_class<columns from 33 to 64> on #gems.target<f64 = slow>
    -> #gems.gram<inner = #gems.block_bidiagonal<cluster = 1>, aspect = 4, by_cost = true>
gems.rule "single_gram" [f32, complex<f32>] #gems.shape_class<columns from 33> on #gems.target<f64 = slow>
    -> #gems.gram<inner = #gems.bidiagonal<>, aspect = 2, by_cost = true>
gems.rule "single_gram" [f16, bf16] #gems.shape_class<columns from 33> on #gems.target<f64 = slow>
    -> #gems.gram<inner = #gems.bidiagonal<>, aspect = 4, by_cost = true>
gems.rule "single_bidiagonal" [f16, bf16, f32, complex<f32>]
    #gems.shape_class<rows from 33> on #gems.target<f64 = slow> -> #gems.bidiagonal<>

// One launch, while a cost model finds it faster than several: on the matrix itself,
// or on its triangle.
gems.rule "one_launch" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows to 512, columns from 33 to 256> -> #gems.block_bidiagonal<by_cost = true>
gems.rule "tall_launch" [f16, bf16, f32, f64, complex<f32>]
    #gems.shape_class<rows from 33 to 1024, columns from 33 to 128>
    -> #gems.block_bidiagonal<by_cost = true, triangle = true>

// Several kernels. Few columns take two passes over the rows. Beyond that, a cost
// model decides between reducing a matrix to a square and bidiagonalising it.
gems.rule "narrow16" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows from 129, columns to 16>
    -> #gems.narrow<inner = #gems.register_jacobi<scope = lanes, row_lanes = 4, warps = 2>>
gems.rule "narrow32" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows from 129, columns to 32>
    -> #gems.narrow<inner = #gems.register_jacobi<scope = block, row_lanes = 2, warps = 4>>
gems.rule "cholesky_qr64" [f16, bf16, f32, complex<f32>] #gems.shape_class<rows from 33, columns from 33 to 64>
    -> #gems.cholesky_qr<inner = #gems.block_bidiagonal<cluster = 1>, aspect = 4>
gems.rule "gram64" [f64, complex<f64>] #gems.shape_class<columns from 33 to 64>
    -> #gems.gram<inner = #gems.block_bidiagonal<cluster = 1>, aspect = 3, by_cost = true>
gems.rule "cholesky_qr" [f32, complex<f32>] #gems.shape_class<rows from 33, columns from 33>
    -> #gems.cholesky_qr<inner = #gems.bidiagonal<>, aspect = 2, by_cost = true>
gems.rule "cholesky_qr" [f16, bf16] #gems.shape_class<rows from 33, columns from 33>
    -> #gems.cholesky_qr<inner = #gems.bidiagonal<>, aspect = 3, by_cost = true>
gems.rule "gram" [f64, complex<f64>] #gems.shape_class<columns from 33>
    -> #gems.gram<inner = #gems.bidiagonal<>, aspect = 2, by_cost = true>
gems.rule "bidiagonal" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<rows from 33> -> #gems.bidiagonal<>

// Empty matrices, and the smallest where a device has little shared memory.
gems.rule "streamed" [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<> -> #gems.streamed_jacobi<pair_scope = warp>

// Where f64 is slow, scans run on pairs of f32, which take more registers.
gems.rule "pairs_small" for ["gems.cumprod"] [f16, bf16, f32]
    #gems.shape_class<length to 512, bytes to 2097152> on #gems.target<f64 = slow>
    -> #gems.column_scan<items = 4, warps = 4, run_bytes = 32, whole_lines = true>
gems.rule "pairs_columns" for ["gems.cumprod"] [f16, bf16, f32]
    #gems.shape_class<adjacent from 128, strips from 200, length from 65 to 32768> on #gems.target<f64 = slow>
    -> #gems.column_scan<items = 8, run_bytes = 32, resident = 3, blocks = 3>
gems.rule "pairs_rows" for ["gems.cumprod"] [f16, bf16, f32]
    #gems.shape_class<length to 8192> on #gems.target<f64 = slow>
    -> #gems.tile_scan<warps = 2, tile_bytes = 16384, resident = 10, whole_lines = true>
gems.rule "pairs_lookback" for ["gems.cumprod"] [f16, bf16, f32]
    #gems.shape_class<length to 1048576> on #gems.target<f64 = slow>
    -> #gems.tile_scan<warps = 4, tile_bytes = 16384, resident = 6, lookback = true>
gems.rule "pairs" for ["gems.cumprod", "gems.segmented_cumprod", "gems.linear_recurrence"]
    [f16, bf16, f32, complex<f32>] #gems.shape_class<> on #gems.target<f64 = slow>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, resident = 4, lookback = true>

gems.rule "pairs_whole" for ["gems.cumprod_backward"] [f16, bf16, f32]
    #gems.shape_class<length to 8192> on #gems.target<f64 = slow>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, run_bytes = 32, resident = 4, whole_lines = true>
gems.rule "pairs_whole" for ["gems.linear_recurrence_backward"] [f16, bf16, f32]
    #gems.shape_class<length to 8192> on #gems.target<f64 = slow>
    -> #gems.tile_scan<warps = 4, tile_bytes = 49152, run_bytes = 32, resident = 3, whole_lines = true>
gems.rule "pairs" for ["gems.cumprod_backward", "gems.segmented_cumprod_backward", "gems.linear_recurrence_backward"]
    [f16, bf16, f32, complex<f32>] #gems.shape_class<> on #gems.target<f64 = slow>
    -> #gems.tile_scan<warps = 4, tile_bytes = 24576, resident = 4, lookback = true>

// The other scans hold more arrays and a larger state than cumprod's rules leave
// room for. Up to 2^18 steps, the exponent of a sum takes only 32 bits.
gems.rule "any" for ["gems.cumprod_split"] [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<> -> #gems.tile_scan<lookback = true>

gems.rule "whole" for ["gems.segmented_cumprod"] [f16, bf16, f32] #gems.shape_class<length to 8192>
    -> #gems.tile_scan<warps = 2, tile_bytes = 16384, run_bytes = 32, resident = 12, whole_lines = true, pace = 22>
gems.rule "any" for ["gems.segmented_cumprod"] [f16, bf16] #gems.shape_class<>
    -> #gems.tile_scan<warps = 4, resident = 8, lookback = true, pace = 22>
gems.rule "any" for ["gems.segmented_cumprod"] [f32, i1, ui8, i8, i16, i32]
    #gems.shape_class<>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, resident = 6, lookback = true, ahead_bytes = 4194304, pace = 22>
gems.rule "any" for ["gems.segmented_cumprod"] [f64, complex<f32>, complex<f64>, i64]
    #gems.shape_class<>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, resident = 4, lookback = true, pace = 22>
gems.rule "whole" for ["gems.segmented_cumprod_backward"] [f16, bf16, f32]
    #gems.shape_class<length to 8192>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, run_bytes = 32, resident = 4, whole_lines = true, pace = 22>
gems.rule "large" for ["gems.segmented_cumprod_backward"] [f16, bf16] #gems.shape_class<>
    -> #gems.tile_scan<warps = 4, tile_bytes = 43008, resident = 4, lookback = true, pace = 22>
gems.rule "large" for ["gems.segmented_cumprod_backward"] [f32] #gems.shape_class<>
    -> #gems.tile_scan<warps = 4, tile_bytes = 53248, resident = 4, lookback = true, pace = 22>
gems.rule "any" for ["gems.segmented_cumprod_backward"] [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, resident = 4, lookback = true, pace = 22>

gems.rule "whole" for ["gems.cumprod_backward"] [f16, bf16, f32] #gems.shape_class<length to 8192>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, run_bytes = 32, resident = 5, whole_lines = true, pace = 22>
gems.rule "whole" for ["gems.cumprod_backward"] [f64, complex<f32>, complex<f64>]
    #gems.shape_class<length to 8192>
    -> #gems.tile_scan<warps = 4, tile_bytes = 49152, run_bytes = 32, resident = 3, whole_lines = true, pace = 22>
gems.rule "whole" for ["gems.linear_recurrence_backward"] [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<length to 8192>
    -> #gems.tile_scan<warps = 4, tile_bytes = 49152, run_bytes = 32, resident = 3, whole_lines = true, pace = 22>

// A cluster spares a second read, but pays only while its tiles are half full, and its
// narrow runs are whole sectors.
gems.rule "cluster_rows" for ["gems.cumprod_backward"] [f16, bf16]
    #gems.shape_class<unit_stride = 1, length from 32768 to 131072>
    on #gems.target<architecture = 90>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, run_bytes = 32, resident = 5, whole_lines = true, cluster = 8>
gems.rule "cluster_columns" for ["gems.cumprod_backward"] [f16, bf16]
    #gems.shape_class<adjacent from 32, aligned = 1, length from 2048 to 8192>
    on #gems.target<architecture = 90>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, run_bytes = 32, resident = 5, whole_lines = true, cluster = 8>
gems.rule "cluster_rows" for ["gems.cumprod_backward"] [f32]
    #gems.shape_class<unit_stride = 1, length from 32768 to 131072>
    on #gems.target<architecture = 90>
    -> #gems.tile_scan<tile_bytes = 67584, run_bytes = 64, resident = 2, whole_lines = true, cluster = 8>
gems.rule "cluster_columns" for ["gems.cumprod_backward"] [f32]
    #gems.shape_class<adjacent from 32, aligned = 1, length from 2048 to 8192>
    on #gems.target<architecture = 90>
    -> #gems.tile_scan<tile_bytes = 67584, run_bytes = 64, resident = 2, whole_lines = true, cluster = 8>
gems.rule "cluster_rows" for ["gems.linear_recurrence_backward"] [f16, bf16]
    #gems.shape_class<unit_stride = 1, length from 32768 to 131072>
    on #gems.target<architecture = 90>
    -> #gems.tile_scan<tile_bytes = 49152, run_bytes = 32, resident = 3, whole_lines = true, cluster = 8>
gems.rule "cluster_columns" for ["gems.linear_recurrence_backward"] [f16, bf16]
    #gems.shape_class<adjacent from 32, aligned = 1, length from 2048 to 8192>
    on #gems.target<architecture = 90>
    -> #gems.tile_scan<tile_bytes = 49152, run_bytes = 32, resident = 3, whole_lines = true, cluster = 8>
gems.rule "cluster_rows" for ["gems.linear_recurrence_backward"] [f32]
    #gems.shape_class<unit_stride = 1, length from 16384 to 131072>
    on #gems.target<architecture = 90>
    -> #gems.tile_scan<warps = 4, tile_bytes = 49152, run_bytes = 32, resident = 3, whole_lines = true, cluster = 8>
gems.rule "cluster_columns" for ["gems.linear_recurrence_backward"] [f32]
    #gems.shape_class<adjacent from 32, aligned = 1, length from 2048 to 8192>
    on #gems.target<architecture = 90>
    -> #gems.tile_scan<warps = 4, tile_bytes = 49152, run_bytes = 32, resident = 3, whole_lines = true, cluster = 8>

gems.rule "strips" for ["gems.cumprod_backward"] [f16, bf16]
    #gems.shape_class<adjacent from 32, length to 262144>
    -> #gems.tile_scan<warps = 4, resident = 5, lookback = true, pace = 22>
gems.rule "strips" for ["gems.cumprod_backward"] [f32]
    #gems.shape_class<adjacent from 64, aligned = 1, length from 8193 to 262144>
    -> #gems.tile_scan<tile_bytes = 73728, resident = 2, lookback = true, pace = 22>
gems.rule "long" for ["gems.cumprod_backward"] [f16, bf16, f32] #gems.shape_class<length to 262144>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, resident = 5, lookback = true, pace = 22>
gems.rule "long" for ["gems.linear_recurrence_backward"] [f32] #gems.shape_class<length to 262144>
    -> #gems.tile_scan<warps = 4, tile_bytes = 49152, resident = 3, lookback = true, pace = 22>
gems.rule "long" for ["gems.linear_recurrence_backward"] [f16, bf16, f64, complex<f32>, complex<f64>]
    #gems.shape_class<length to 262144>
    -> #gems.tile_scan<warps = 4, tile_bytes = 40960, resident = 4, lookback = true, pace = 22>
gems.rule "far" for ["gems.cumprod_backward"] [f32] #gems.shape_class<length from 262145>
    -> #gems.tile_scan<warps = 4, tile_bytes = 53248, resident = 4, lookback = true, pace = 22>
gems.rule "far" for ["gems.linear_recurrence_backward"] [f32] #gems.shape_class<length from 262145>
    -> #gems.tile_scan<warps = 4, tile_bytes = 53248, resident = 3, lookback = true, pace = 22>
gems.rule "any" for ["gems.linear_recurrence_backward"] [f32] #gems.shape_class<>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, resident = 3, lookback = true, pace = 22>
gems.rule "any" for ["gems.cumprod_backward", "gems.linear_recurrence_backward"] [f16, bf16, f32, f64, complex<f32>, complex<f64>]
    #gems.shape_class<>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, resident = 4, lookback = true, pace = 22>

gems.rule "whole" for ["gems.linear_recurrence"] [f16, bf16, f32] #gems.shape_class<length to 8192>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, run_bytes = 32, resident = 6, whole_lines = true, pace = 22>
gems.rule "whole" for ["gems.linear_recurrence"] [f64, complex<f32>, complex<f64>]
    #gems.shape_class<length to 8192>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, run_bytes = 32, resident = 5, whole_lines = true, pace = 22>
gems.rule "chain" for ["gems.linear_recurrence"] [f16, bf16, f32]
    #gems.shape_class<strips from 96, length from 256 to 262144>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, resident = 6, lookback = true, pace = 22, chain = true>
gems.rule "large_chain" for ["gems.linear_recurrence"] [f16, bf16, f32]
    #gems.shape_class<adjacent from 64, strips from 32, length from 256 to 262144>
    -> #gems.tile_scan<tile_bytes = 65536, resident = 3, lookback = true, pace = 22, chain = true>
gems.rule "long" for ["gems.linear_recurrence"] [f16, bf16, f32] #gems.shape_class<length to 262144>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, resident = 6, lookback = true, pace = 19>
gems.rule "any" for ["gems.linear_recurrence"] [f16, bf16, f32] #gems.shape_class<>
    -> #gems.tile_scan<warps = 4, tile_bytes = 40960, resident = 5, lookback = true, pace = 22>
gems.rule "any" for ["gems.linear_recurrence"] [f64, complex<f32>, complex<f64>]
    #gems.shape_class<>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, resident = 4, lookback = true, pace = 22>

// cumprod of little data, where latency counts: few elements a thread.
gems.rule "small64" [f16, bf16] #gems.shape_class<unit_stride = 1, length from 33 to 64, bytes to 1048576>
    -> #gems.row_scan<width = 16, warps = 2>
gems.rule "small64" [f32] #gems.shape_class<unit_stride = 1, length from 17 to 64, bytes to 1048576>
    -> #gems.row_scan<width = 16, warps = 2>
gems.rule "small256" [f16, bf16, f32] #gems.shape_class<unit_stride = 1, length from 65 to 256, bytes to 1048576>
    -> #gems.row_scan<items = 8, warps = 2>
gems.rule "few1024" [f16, bf16, f32] #gems.shape_class<unit_stride = 1, length from 257 to 1024, strips to 128>
    -> #gems.row_scan<items = 4, width = 256>
gems.rule "vectors" [f32]
    #gems.shape_class<unit_stride = 1, length from 5 to 512, bytes from 2097152 to 8388608>
    -> #gems.column_scan<items = 8, whole_lines = true, vectors = true>
gems.rule "small1024" [f16, bf16]
    #gems.shape_class<unit_stride = 1, length from 257 to 1024, bytes to 2097152>
    -> #gems.row_scan<items = 8, width = 128, warps = 4>
gems.rule "small1024" [f32]
    #gems.shape_class<unit_stride = 1, length from 257 to 1024, bytes to 8388608>
    -> #gems.row_scan<items = 8, width = 128, warps = 4>
gems.rule "few2048" [f16, bf16, f32]
    #gems.shape_class<unit_stride = 1, length from 1025 to 2048, strips to 512>
    -> #gems.column_scan<items = 8, whole_lines = true, vectors = true>
gems.rule "few4096" [f16, bf16, f32]
    #gems.shape_class<unit_stride = 1, aligned = 1, length from 2049 to 4096, strips to 132>
    -> #gems.row_scan<items = 8, width = 512, warps = 16>
gems.rule "small" [f16, bf16] #gems.shape_class<length to 512, bytes to 2097152>
    -> #gems.column_scan<items = 4, warps = 4, run_bytes = 32, whole_lines = true>
gems.rule "small" [f32, f64, complex<f32>, i64] #gems.shape_class<length to 512, bytes to 4194304>
    -> #gems.column_scan<items = 4, warps = 4, run_bytes = 32, whole_lines = true>
gems.rule "small_columns" [f16, bf16, f32]
    #gems.shape_class<adjacent from 16, length from 33 to 1024, bytes to 8388608>
    -> #gems.column_scan<run_bytes = 32, resident = 3, blocks = 3>
gems.rule "small_columns" [f64, complex<f32>, i64]
    #gems.shape_class<adjacent from 32, length from 9 to 1024, bytes to 8388608>
    -> #gems.column_scan<items = 8, run_bytes = 32, resident = 3, blocks = 3>
// Long lines in little data: two short kernels, side by side, end sooner than a look-back.
gems.rule "chunks" [f16, bf16, f32]
    #gems.shape_class<adjacent to 31, length from 4097 to 1048576, strips to 3, bytes to 1048576>
    -> #gems.column_scan<items = 4, run_bytes = 32, resident = 3, blocks = 2, split = true>
gems.rule "chunks" [f64, complex<f32>, i64]
    #gems.shape_class<length from 2049 to 1048576, strips to 24, bytes to 2097152>
    -> #gems.column_scan<items = 8, warps = 4, run_bytes = 32, resident = 4, split = true, blocks = 4>
// A cluster needs no ticket and no clearing, but keeps a line to eight multiprocessors.
gems.rule "small_cluster" [f16, bf16, f32]
    #gems.shape_class<length from 1536 to 16384, strips to 48, bytes to 2621440>
    on #gems.target<architecture = 90>
    -> #gems.column_scan<items = 8, run_bytes = 32, whole_lines = true, vectors = true, cluster = 8>
gems.rule "few_rows" [f16, bf16, f32, f64, complex<f32>]
    #gems.shape_class<adjacent to 31, strips to 256, length from 513 to 16384, bytes to 4194304>
    -> #gems.tile_scan<tile_bytes = 32768, whole_lines = true>
gems.rule "wide_chunks" [f16, bf16, f32]
    #gems.shape_class<adjacent from 32, length from 1400 to 1048576, strips to 47, bytes to 3145728>
    -> #gems.column_scan<items = 8, resident = 2, blocks = 2, split = true>
gems.rule "wide_chunks" [f64, complex<f32>, i64]
    #gems.shape_class<adjacent from 16, length from 1025 to 1048576, strips to 255, bytes to 4194304>
    -> #gems.column_scan<items = 8, warps = 4, run_bytes = 32, resident = 4, split = true, blocks = 4>
gems.rule "more_chunks" [f16, bf16, f32]
    #gems.shape_class<length from 1024 to 1048576, bytes to 1048576>
    -> #gems.column_scan<items = 4, run_bytes = 32, resident = 3, blocks = 2, split = true>
gems.rule "cluster_tiles" [f16, bf16, f32, f64, complex<f32>]
    #gems.shape_class<length from 3072 to 131072, strips from 4 to 40, bytes to 5242880>
    on #gems.target<architecture = 90>
    -> #gems.tile_scan<tile_bytes = 32768, run_bytes = 32, whole_lines = true, cluster = 8>

// Short lines side by side.
gems.rule "shortest" [f16, bf16, f32, f64, complex<f32>, i64]
    #gems.shape_class<adjacent from 8, length to 4, bytes to 29360128>
    -> #gems.column_scan<items = 4, warps = 4, run_bytes = 32, whole_lines = true>
gems.rule "odd_whole" [f16, bf16, f32]
    #gems.shape_class<adjacent from 512, aligned = 0, length from 9 to 128, bytes from 33554432>
    -> #gems.tile_scan<tile_bytes = 65536, run_bytes = 256, resident = 3, whole_lines = true, pace = 28>

// Long lines in short rows of memory go through it in order only as a chain of tiles.
gems.rule "narrow_chain" [f16, bf16]
    #gems.shape_class<adjacent from 64 to 255, strips from 32, length from 512 to 1048576, bytes from 8388608>
    -> #gems.tile_scan<tile_bytes = 49152, resident = 4, lookback = true, pace = 22, chain = true>
gems.rule "narrow_chain" [f32]
    #gems.shape_class<adjacent from 64 to 1023, strips from 32, length from 1024 to 1048576, bytes from 20971520>
    -> #gems.tile_scan<tile_bytes = 49152, resident = 4, lookback = true, pace = 22, chain = true>
gems.rule "odd_chain" [f16, bf16, f32]
    #gems.shape_class<adjacent from 256, aligned = 0, strips from 24 to 127, length from 2048 to 1048576, bytes from 25165824>
    -> #gems.tile_scan<tile_bytes = 49152, resident = 4, lookback = true, pace = 22, chain = true>
gems.rule "wide_odd_chain" [f16, bf16]
    #gems.shape_class<adjacent from 256, aligned = 0, strips from 128, length from 1024 to 1048576>
    -> #gems.tile_scan<tile_bytes = 49152, run_bytes = 256, resident = 4, lookback = true, pace = 22, chain = true>

// Lines side by side go straight to registers. While they are few, a large block for
// each multiprocessor keeps the most of them together. Half types take too many
// instructions that way, unless a tile would be worse: for an odd pitch, or little data.
gems.rule "short_columns" [f16, bf16, f32]
    #gems.shape_class<adjacent from 32, strips to 1023, length from 65 to 2048, bytes to 16777216>
    -> #gems.column_scan<run_bytes = 32, resident = 3, blocks = 3>
gems.rule "few_columns" [f32]
    #gems.shape_class<adjacent from 256, strips from 32 to 319, length from 65 to 32768>
    -> #gems.column_scan<warps = 16, run_bytes = 32, blocks = 1>
gems.rule "few_columns" [f64, complex<f32>, i64]
    #gems.shape_class<adjacent from 1024, strips from 192, length from 65 to 16384>
    -> #gems.column_scan<items = 8, warps = 16, run_bytes = 32, blocks = 1>
gems.rule "few_columns" [f16, bf16]
    #gems.shape_class<adjacent from 128, aligned = 0, strips from 24, length from 65 to 32768>
    -> #gems.column_scan<warps = 16, run_bytes = 32, blocks = 1>
gems.rule "mid_columns" [f32]
    #gems.shape_class<adjacent from 256, length from 17 to 512, bytes to 33554432>
    -> #gems.column_scan<run_bytes = 32, resident = 3, blocks = 3>
gems.rule "odd_columns" [f32]
    #gems.shape_class<adjacent from 512, aligned = 0, strips from 320, length from 65 to 32768, bytes from 33554432>
    -> #gems.column_scan<warps = 16, run_bytes = 32, blocks = 1>
gems.rule "columns" [f32]
    #gems.shape_class<adjacent from 512, strips from 320, length from 257 to 32768>
    -> #gems.column_scan<run_bytes = 32, resident = 3, blocks = 3>

// Lines that fit a tile, or the registers if they are aligned and of a half type.
gems.rule "rows2" [f16, bf16, f32] #gems.shape_class<unit_stride = 1, length = 2>
    -> #gems.row_scan<items = 2, width = 1, ahead_bytes = 524288>
gems.rule "rows4" [f16, bf16, f32] #gems.shape_class<unit_stride = 1, length to 4>
    -> #gems.row_scan<width = 1, ahead_bytes = 524288>
gems.rule "rows8" [i64] #gems.shape_class<unit_stride = 1, length = 8>
    -> #gems.row_scan<items = 2, width = 4, warps = 4, ahead_bytes = 524288>
gems.rule "aligned_vectors" [f32]
    #gems.shape_class<unit_stride = 1, aligned = 1, length from 8 to 128, bytes to 67108864>
    -> #gems.column_scan<items = 8, whole_lines = true, vectors = true>
gems.rule "half128" [f16, bf16]
    #gems.shape_class<unit_stride = 1, aligned = 1, length from 112 to 128, bytes to 67108864>
    -> #gems.row_scan<items = 16, width = 8, warps = 4>
gems.rule "half256" [f16, bf16]
    #gems.shape_class<unit_stride = 1, aligned = 1, length from 208 to 256, bytes to 67108864>
    -> #gems.row_scan<items = 16, width = 16, warps = 4>
gems.rule "half512" [f16, bf16]
    #gems.shape_class<unit_stride = 1, aligned = 1, length from 320 to 512, bytes to 67108864>
    -> #gems.row_scan<items = 16, warps = 4>
gems.rule "half1024" [f16, bf16]
    #gems.shape_class<unit_stride = 1, aligned = 1, length from 832 to 1024, bytes to 67108864>
    -> #gems.row_scan<items = 16, width = 64, warps = 4>
gems.rule "half2048" [f16, bf16]
    #gems.shape_class<unit_stride = 1, aligned = 1, length from 1664 to 2048, bytes to 67108864>
    -> #gems.row_scan<items = 16, width = 128, warps = 4>
gems.rule "half_rows" [f16, bf16] #gems.shape_class<unit_stride = 1, length from 340 to 1024>
    -> #gems.tile_scan<warps = 4, tile_bytes = 16384, resident = 8, whole_lines = true, pace = 22>
gems.rule "half_short" [f16, bf16] #gems.shape_class<length to 64>
    -> #gems.tile_scan<warps = 4, tile_bytes = 16384, resident = 8, whole_lines = true, pace = 22>
gems.rule "rows" [f16, bf16, f32, f64, complex<f32>, i64] #gems.shape_class<length to 8192>
    -> #gems.tile_scan<warps = 2, tile_bytes = 16384, resident = 13, whole_lines = true, pace = 22>
gems.rule "rows" [complex<f64>] #gems.shape_class<length to 8192>
    -> #gems.tile_scan<warps = 2, tile_bytes = 16384, resident = 8, whole_lines = true, pace = 22>
gems.rule "whole" [f16, bf16, f32, f64, complex<f32>, i64] #gems.shape_class<length to 16384>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, resident = 6, whole_lines = true, pace = 28>
gems.rule "large_whole" [f16, bf16, f32]
    #gems.shape_class<adjacent to 63, strips from 50, length to 32768>
    -> #gems.tile_scan<tile_bytes = 65536, run_bytes = 256, resident = 3, whole_lines = true, pace = 28>

// Long lines, most with unit stride. Up to 2^20 factors, an exponent takes only 32 bits.
gems.rule "small_lookback" [f16, bf16, f32]
    #gems.shape_class<adjacent to 63, length from 2048 to 1048576, bytes to 4194304>
    -> #gems.tile_scan<tile_bytes = 16384, resident = 4, lookback = true, pace = 22>
gems.rule "short_lookback" [f16, bf16, f32]
    #gems.shape_class<adjacent to 32, length from 2048, bytes to 12582912>
    -> #gems.tile_scan<warps = 4, tile_bytes = 16384, resident = 6, lookback = true, pace = 22>
gems.rule "chain" [f16, bf16] #gems.shape_class<strips from 80, length from 512 to 1048576>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, run_bytes = 256, resident = 6, lookback = true, pace = 22, chain = true>
gems.rule "lookback" [f16, bf16] #gems.shape_class<adjacent to 32, length from 2048 to 1048576>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, resident = 6, lookback = true, pace = 22>
gems.rule "lookback" [f32] #gems.shape_class<adjacent to 63, length from 8192 to 1048576>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, resident = 6, lookback = true, pace = 22>
gems.rule "lookback" [f64, complex<f32>, i64]
    #gems.shape_class<unit_stride = 1, length from 16384 to 1048576>
    -> #gems.tile_scan<warps = 4, tile_bytes = 24576, resident = 8, lookback = true, pace = 22>
gems.rule "lookback" [complex<f64>] #gems.shape_class<unit_stride = 1, length from 16384 to 1048576>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, resident = 4, lookback = true, pace = 22>
gems.rule "large_lookback" [f64, complex<f64>]
    #gems.shape_class<unit_stride = 1, length from 16384, bytes from 134217728>
    -> #gems.tile_scan<warps = 4, tile_bytes = 55296, resident = 4, lookback = true, ahead_bytes = 5242880, pace = 22>

// The fewer the strips, the larger the tiles that fill the time of a chain's link. With
// fewer still, tiles look back through a tree.
gems.rule "chain" [f64, complex<f32>] #gems.shape_class<strips from 256, length from 700 to 1048576>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, run_bytes = 256, resident = 6, lookback = true, pace = 22, chain = true>
gems.rule "large_chain" [f16, bf16]
    #gems.shape_class<adjacent from 128, strips from 16, length from 512 to 1048576, bytes from 16777216>
    -> #gems.tile_scan<tile_bytes = 49152, resident = 4, lookback = true, pace = 22, chain = true>
gems.rule "large_chain" [f32] #gems.shape_class<strips from 48, length from 1024 to 1048576>
    -> #gems.tile_scan<tile_bytes = 49152, resident = 4, lookback = true, pace = 22, chain = true>
gems.rule "odd_lookback" [f16, bf16]
    #gems.shape_class<adjacent from 66 to 255, aligned = 0, strips to 511, length from 1024>
    -> #gems.tile_scan<warps = 16, tile_bytes = 65536, run_bytes = 256, resident = 2, lookback = true, pace = 22>
gems.rule "odd_lookback" [f32] #gems.shape_class<adjacent from 132 to 255, strips to 511, length from 8192>
    -> #gems.tile_scan<warps = 16, tile_bytes = 98304, run_bytes = 512, resident = 2, lookback = true, ahead_bytes = 4194304, pace = 22>
gems.rule "mid_lookback" [f64, complex<f32>, i64]
    #gems.shape_class<adjacent from 2, strips to 127, length from 1024 to 1048576, bytes to 33554432>
    -> #gems.tile_scan<warps = 4, tile_bytes = 24576, resident = 8, lookback = true, pace = 22>
gems.rule "wide_lookback" [f16, bf16]
    #gems.shape_class<adjacent from 34, strips to 511, length from 1024>
    -> #gems.tile_scan<tile_bytes = 49152, resident = 4, lookback = true, ahead_bytes = 4194304, pace = 22>
gems.rule "wide_lookback" [complex<f32>]
    #gems.shape_class<adjacent from 64, strips to 511, length from 1024>
    -> #gems.tile_scan<tile_bytes = 65536, run_bytes = 256, resident = 3, lookback = true, ahead_bytes = 4194304, pace = 22>
gems.rule "wide_lookback" [f32, f64, i64]
    #gems.shape_class<adjacent from 64, strips to 511, length from 1024>
    -> #gems.tile_scan<tile_bytes = 49152, resident = 4, lookback = true, ahead_bytes = 4194304, pace = 22>
gems.rule "far_lookback" [f16, bf16, f32, f64, complex<f32>, i1, ui8, i8, i16, i32, i64]
    #gems.shape_class<strips to 511, length from 2048>
    -> #gems.tile_scan<warps = 4, tile_bytes = 33792, resident = 6, lookback = true, ahead_bytes = 4194304, pace = 22>
gems.rule "strips_lookback" [complex<f64>] #gems.shape_class<strips to 223, length from 2048>
    -> #gems.tile_scan<warps = 4, tile_bytes = 32768, resident = 4, lookback = true, pace = 22>

// Everything else walks along its lines with a carry.
gems.rule "tiles" [f16, bf16, f32, f64, complex<f32>, complex<f64>, i1, ui8, i8, i16, i32, i64]
    #gems.shape_class<> -> #gems.tile_scan<warps = 4, tile_bytes = 24576>
}
