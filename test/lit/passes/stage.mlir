// RUN: gems-opt %s --gems-make-tall --gems-stage | gems-opt | FileCheck %s
// RUN: gems-opt %s --gems-make-tall --gems-stage | gems-opt --gems-expand-stages | FileCheck %s --check-prefix=EXPANDED \
// RUN:   --implicit-check-not=gems.apply_q --implicit-check-not=gems.bidiagonal_svd
// RUN: gems-opt %s --gems-make-tall --gems-stage --gems-expand-stages | gems-opt --gems-split-batch --gems-decompose \
// RUN:   --gems-expand-factorizations --gems-distribute | FileCheck %s --check-prefix=KERNELS \
// RUN:   --implicit-check-not=gems.parallel --implicit-check-not=gems.matmul

// CHECK-LABEL: @thin
// CHECK: gems.parallel "scale"
// CHECK: gems.bidiagonalize(
// CHECK: gems.bidiagonal_svd({{.*}} vectors(
// CHECK: gems.reflect_columns(
// CHECK: gems.apply_q(
// CHECK-NOT: gems.svd
// EXPANDED-LABEL: @thin
// EXPANDED: gems.bidiagonalize(
// EXPANDED: gems.each_block "merges"
// EXPANDED: gems.parallel "roots"
// EXPANDED: gems.matmul
// EXPANDED: gems.parallel "corner"
// EXPANDED-COUNT-3: gems.matmul
// KERNELS-LABEL: @thin
// KERNELS: gems.cooperative, {{.*}} gems.role = "bidiagonalize"
// KERNELS: gems.role = "merges"
// KERNELS: gems.tile_mma
// KERNELS: gems.role = "matmul32"
func.func @thin(%a: memref<90x70xf32>, %u: memref<90x70xf32>, %s: memref<70xf32>,
                %vh: memref<70x70xf32>, %info: memref<i32>) {
  gems.svd ins(%a : memref<90x70xf32>)
      outs(%u, %s, %vh, %info : memref<90x70xf32>, memref<70xf32>, memref<70x70xf32>, memref<i32>)
      {shape_class = #gems.shape_class<columns to 70>,
       strategy = #gems.bidiagonal<tile = 32, vector_bytes = 150>}
  return
}

// The guard's flag predicates the later passes, and the Gram matrix is an SVD of its own.
// CHECK-LABEL: @tall
// CHECK: gems.phase if
// CHECK: gems.matmul
// CHECK: gems.cholesky_panel
// CHECK: gems.parallel "guard"
// CHECK: gems.svd {{.*}} strategy = #gems.register_jacobi
// KERNELS-LABEL: @tall
// KERNELS: gems.role = "cholesky_panel"
func.func @tall(%a: memref<900x4xf64>, %s: memref<4xf64>, %info: memref<i32>) {
  gems.svd ins(%a : memref<900x4xf64>) outs(%s, %info : memref<4xf64>, memref<i32>)
      {shape_class = #gems.shape_class<columns to 4>,
       strategy = #gems.gram<inner = #gems.register_jacobi<scope = thread>>}
  return
}

// Few columns take two passes over the rows, and a third only if a flag is set.
// CHECK-LABEL: @narrow
// CHECK: gems.map_rows {{[^(]*}}({{[^(]*}}) grams(
// CHECK: gems.each_block "triangle"
// CHECK: gems.phase if
// CHECK: gems.map_rows {{.*}} times({{.*}} grams(
// CHECK: gems.svd ins(%{{.*}} : memref<?x?x?xf32,
// CHECK: gems.map_rows {{.*}} times({{.*}} to({{.*}} {width = 16 : i32}
// KERNELS-LABEL: @narrow
// KERNELS: gems.mma
// KERNELS: gems.role = "gram"
// KERNELS: gems.role = "map_rows"
func.func @narrow(%a: memref<900x4xf32>, %u: memref<900x4xf32>, %s: memref<4xf32>,
                  %vh: memref<4x4xf32>, %info: memref<i32>) {
  gems.svd ins(%a : memref<900x4xf32>)
      outs(%u, %s, %vh, %info : memref<900x4xf32>, memref<4xf32>, memref<4x4xf32>, memref<i32>)
      {shape_class = #gems.shape_class<columns to 4>,
       strategy = #gems.narrow<inner = #gems.register_jacobi<scope = thread>>}
  return
}

// Values alone need no product.
// EXPANDED-LABEL: @values
// EXPANDED-NOT: gems.matmul
// EXPANDED: gems.parallel "multisection"
// EXPANDED-NOT: gems.matmul
// EXPANDED: return
func.func @values(%a: memref<90x70xf32>, %s: memref<70xf32>, %info: memref<i32>) {
  gems.svd ins(%a : memref<90x70xf32>) outs(%s, %info : memref<70xf32>, memref<i32>)
      {strategy = #gems.bidiagonal<>}
  return
}

// A narrow type takes its triangle from a blocked Cholesky factor, and factorises
// it in its own precision.
// CHECK-LABEL: @triangle
// CHECK: gems.phase if
// CHECK: scf.for
// CHECK: gems.cholesky_panel
// CHECK: gems.matmul
// CHECK: gems.parallel "guard"
// CHECK: gems.svd ins(%{{.*}} : memref<?x?x?xf32, {{.*}} strategy = #gems.streamed_jacobi
// KERNELS-LABEL: @triangle
// KERNELS: gems.role = "cholesky_panel"
func.func @triangle(%a: memref<900x70xf32>, %u: memref<900x70xf32>, %s: memref<70xf32>,
                    %vh: memref<70x70xf32>, %info: memref<i32>) {
  gems.svd ins(%a : memref<900x70xf32>)
      outs(%u, %s, %vh, %info : memref<900x70xf32>, memref<70xf32>, memref<70x70xf32>, memref<i32>)
      {strategy = #gems.cholesky_qr<inner = #gems.streamed_jacobi<pair_scope = warp>, tile = 32>}
  return
}
