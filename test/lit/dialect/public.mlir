// RUN: gems-opt %s | gems-opt | FileCheck %s
// RUN: gems-opt %s --mlir-print-op-generic | gems-opt | FileCheck %s

// CHECK-LABEL: @thin
// CHECK: gems.svd ins(%arg0 : tensor<?x5x3xf32>) outs(%arg1, %arg2, %arg3, %arg4 : tensor<?x5x3xf32>, tensor<?x3xf32>, tensor<?x3x3xf32>, tensor<?xi32>) -> tensor<?x5x3xf32>, tensor<?x3xf32>, tensor<?x3x3xf32>, tensor<?xi32>
func.func @thin(%a: tensor<?x5x3xf32>, %u: tensor<?x5x3xf32>, %s: tensor<?x3xf32>,
                %vh: tensor<?x3x3xf32>, %info: tensor<?xi32>) {
  %r:4 = gems.svd ins(%a : tensor<?x5x3xf32>)
      outs(%u, %s, %vh, %info : tensor<?x5x3xf32>, tensor<?x3xf32>, tensor<?x3x3xf32>, tensor<?xi32>)
      -> tensor<?x5x3xf32>, tensor<?x3xf32>, tensor<?x3x3xf32>, tensor<?xi32>
  return
}

// CHECK-LABEL: @full_on_memrefs
// CHECK: gems.svd ins(%arg0 : memref<2x4xcomplex<f64>>) outs(%arg1, %arg2, %arg3, %arg4 : {{.*}}) conjugate(%arg5, %arg6) limits(%arg7, %arg8){{$}}
func.func @full_on_memrefs(%a: memref<2x4xcomplex<f64>>, %u: memref<2x2xcomplex<f64>>,
    %s: memref<2xf64>, %vh: memref<4x4xcomplex<f64>>, %info: memref<i32>,
    %left: i1, %right: i1, %tolerance: f64, %sweeps: i32) {
  gems.svd ins(%a : memref<2x4xcomplex<f64>>)
      outs(%u, %s, %vh, %info : memref<2x2xcomplex<f64>>, memref<2xf64>, memref<4x4xcomplex<f64>>, memref<i32>)
      conjugate(%left, %right) limits(%tolerance, %sweeps)
  return
}

// CHECK-LABEL: @values
// CHECK: gems.svd ins(%arg0 : memref<2x?x?x?xbf16>) outs(%arg1, %arg2 : {{.*}}) {shape_class = #gems.shape_class<rows to 8>, strategy = #gems.register_jacobi<scope = lanes>}
func.func @values(%a: memref<2x?x?x?xbf16>, %s: memref<2x?x?xbf16>, %info: memref<2x?xi32>) {
  gems.svd ins(%a : memref<2x?x?x?xbf16>) outs(%s, %info : memref<2x?x?xbf16>, memref<2x?xi32>)
      {shape_class = #gems.shape_class<rows to 8>, strategy = #gems.register_jacobi<scope = lanes>}
  return
}

// CHECK-LABEL: @cumprod
// CHECK: gems.cumprod ins(%arg0 : tensor<?x7xui8>) outs(%arg1 : tensor<?x7xi64>) dim(-1) -> tensor<?x7xi64>
// CHECK: dim(0) exclusive(%arg2) ->
// CHECK: dim(1) reverse(%arg2) {strategy = #gems.tile_scan<>} ->
// CHECK: gems.cumprod ins(%arg3 : memref<f16>) outs(%arg3 : memref<f16>) dim(0) exclusive(%arg2) reverse(%arg2){{$}}
// CHECK: gems.cast ins(%arg0 : tensor<?x7xui8>) outs(%arg1 : tensor<?x7xi64>) -> tensor<?x7xi64>
func.func @cumprod(%x: tensor<?x7xui8>, %y: tensor<?x7xi64>, %flag: i1, %one: memref<f16>) {
  %0 = gems.cumprod ins(%x : tensor<?x7xui8>) outs(%y : tensor<?x7xi64>) dim(-1) -> tensor<?x7xi64>
  %1 = gems.cumprod ins(%x : tensor<?x7xui8>) outs(%y : tensor<?x7xi64>) dim(0) exclusive(%flag)
      -> tensor<?x7xi64>
  %2 = gems.cumprod ins(%x : tensor<?x7xui8>) outs(%y : tensor<?x7xi64>) dim(1) reverse(%flag)
      {strategy = #gems.tile_scan<>} -> tensor<?x7xi64>
  gems.cumprod ins(%one : memref<f16>) outs(%one : memref<f16>) dim(0) exclusive(%flag) reverse(%flag)
  %3 = gems.cast ins(%x : tensor<?x7xui8>) outs(%y : tensor<?x7xi64>) -> tensor<?x7xi64>
  return
}

// CHECK-LABEL: @segments
// CHECK: gems.segmented_cumprod ins(%arg0 : tensor<?xf32>) offsets(%arg1 : tensor<5xi32>) outs(%arg0 : tensor<?xf32>) dim(0) reverse(%arg2) -> tensor<?xf32>
func.func @segments(%x: tensor<?xf32>, %offsets: tensor<5xi32>, %flag: i1) {
  %0 = gems.segmented_cumprod ins(%x : tensor<?xf32>) offsets(%offsets : tensor<5xi32>)
      outs(%x : tensor<?xf32>) dim(0) reverse(%flag) -> tensor<?xf32>
  return
}
