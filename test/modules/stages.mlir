// SVDs of several kernels and large products, with neighbours. test_stages.py
// holds each function to NumPy, and test/lit/tools/explain.test holds its kernels
// to the checks here.

// The input and the factors are temporaries, which the stages' own workspace must
// leave alone. The product keeps its own kernel, in spite of the op before it.
!wide = tensor<2x40x50xf32>
!left = tensor<2x40x40xf32>
!values = tensor<2x40xf32>
// CHECK: entry shrink_
// CHECK: kernel {{.*}}matmul32{{.*}}, line [[@LINE+18]]{{$}}
// CHECK-NEXT: {{^ +[0-9]+}} blocks
// CHECK: workspace:
// CHECK-SAME: {{^ [0-9]+}} bytes
func.func @shrink(%a: !wide, %mean: tensor<50xf32>) -> !wide {
  %wide = tensor.empty() : !wide
  %left = tensor.empty() : !left
  %values = tensor.empty() : !values
  %flags = tensor.empty() : tensor<2xi32>
  %means = linalg.broadcast ins(%mean : tensor<50xf32>) outs(%wide : !wide) dimensions = [0, 1]
  %centred = arith.subf %a, %means : !wide
  %u, %s, %vh, %info = gems.svd ins(%centred : !wide)
      outs(%left, %values, %wide, %flags : !left, !values, !wide, tensor<2xi32>)
      {strategy = #gems.bidiagonal<warps = 2, panel = 16, tile = 32>} -> !left, !values, !wide, tensor<2xi32>
  %roots = math.sqrt %s : !values
  %spread = linalg.broadcast ins(%roots : !values) outs(%left : !left) dimensions = [1]
  %us = arith.mulf %u, %spread : !left
  %zeros = arith.constant dense<0.0> : !wide
  %r = linalg.batch_matmul ins(%us, %vh : !left, !wide) outs(%zeros : !wide) -> !wide
  return %r : !wide
}

// A Gram matrix, between two scans that want workspace too. U is left out.
!tall = tensor<?x5xf64>
!square = tensor<5x5xf64>
!s5 = tensor<5xf64>
// CHECK: entry components_
// CHECK: workspace: ? bytes
func.func @components(%x: !tall) -> (!square, !s5, !tall) {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : !tall
  %tall = tensor.empty(%rows) : !tall
  %square = tensor.empty() : !square
  %values = tensor.empty() : !s5
  %flag = tensor.empty() : tensor<i32>
  %a = gems.cumprod ins(%x : !tall) outs(%tall : !tall) dim(0)
      {strategy = #gems.tile_scan<warps = 1, tile_bytes = 1024, lookback = true>} -> !tall
  %u, %s, %vh, %info = gems.svd ins(%a : !tall)
      outs(%tall, %values, %square, %flag : !tall, !s5, !square, tensor<i32>)
      {strategy = #gems.gram<inner = #gems.register_jacobi<scope = lanes>>}
      -> !tall, !s5, !square, tensor<i32>
  %squares = arith.mulf %s, %s : !s5
  %minors = gems.cumprod ins(%squares : !s5) outs(%values : !s5) dim(0)
      {strategy = #gems.tile_scan<>} -> !s5
  %sizes = math.absf %vh : !square
  // This could join the first scan, if the SVD did not need that first.
  %twice = arith.addf %a, %a : !tall
  return %sizes, %minors, %twice : !square, !s5, !tall
}

// A layer: elementwise ops before and after, a transposed operand and any sizes.
!any = tensor<?x?xf32>
// CHECK: entry layer of
// CHECK: kernel {{.*}}matmul
func.func @layer(%x: !any, %w: !any, %bias: tensor<?xf32>) -> !any {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %x, %c0 : !any
  %n = tensor.dim %w, %c0 : !any
  %k = tensor.dim %w, %c1 : !any
  %weights = tensor.empty(%k, %n) : !any
  %result = tensor.empty(%m, %n) : !any
  %sizes = math.absf %x : !any
  %turned = linalg.transpose ins(%w : !any) outs(%weights : !any) permutation = [1, 0]
  %start = linalg.broadcast ins(%bias : tensor<?xf32>) outs(%result : !any) dimensions = [0]
  %sums = linalg.matmul ins(%sizes, %turned : !any, !any) outs(%start : !any) -> !any
  %r = arith.negf %sums : !any
  return %r : !any
}

!z = tensor<33x33xcomplex<f32>>
// CHECK: entry cube of
// CHECK: kernel {{.*}}matmul
// CHECK-NEXT: 2 launches
func.func @cube(%z: !z) -> !z {
  %zeros = arith.constant dense<(0.0, 0.0)> : !z
  %square = linalg.matmul ins(%z, %z : !z, !z) outs(%zeros : !z) -> !z
  %r = linalg.matmul ins(%square, %z : !z, !z) outs(%zeros : !z) -> !z
  return %r : !z
}

!h = tensor<20x20xf16>
// CHECK: entry halves of
// CHECK: kernel {{.*}}matmul
func.func @halves(%a: !h, %b: !h, %c: !h) -> !h {
  %r = linalg.matmul ins(%a, %b : !h, !h) outs(%c : !h) -> !h
  return %r : !h
}
