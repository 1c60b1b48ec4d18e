// For the scans of cumprod's backward pass, which hold more arrays and a larger
// state than the rules of h100.mlir leave room for.
module attributes {gems.table_format = 1} {
gems.rule "lookback" [f16, bf16, f32, f64, complex<f32>, complex<f64>] #gems.shape_class<strips to 255, length from 16384> -> #gems.tile_scan<lookback = true>
gems.rule "tiles" [f16, bf16, f32, f64, complex<f32>, complex<f64>] #gems.shape_class<> -> #gems.tile_scan<>
}
