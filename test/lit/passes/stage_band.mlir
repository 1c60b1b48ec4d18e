// RUN: gems-opt %s --gems-make-tall --gems-stage | gems-opt | FileCheck %s
// RUN: gems-opt %s --gems-make-tall --gems-stage --gems-expand-stages | gems-opt --gems-distribute \
// RUN:   | FileCheck %s --check-prefix=KERNELS

// CHECK-LABEL: @long_rows
// CHECK-NOT: gems.bidiagonalize(
// CHECK: scf.for
// CHECK: gems.reflect_gram(
// CHECK: gems.panel_qr({{.*}} {width = 16 : i32}
// CHECK: gems.matmul
// CHECK: gems.chase_bulges(
// CHECK: gems.bidiagonal_svd(
// CHECK: gems.apply_sweeps(
// CHECK: gems.apply_q(
// KERNELS-LABEL: @long_rows
// KERNELS: gems.role = "reflect_gram"
// KERNELS: gems.cooperative, {{.*}} gems.role = "panel_qr"
// KERNELS: gems.cooperative, {{.*}} gems.role = "chase_bulges"
// KERNELS: gems.mma
// KERNELS: gems.role = "apply_sweeps"
func.func @long_rows(%a: memref<90x70xf32>, %u: memref<90x70xf32>, %s: memref<70xf32>,
                     %vh: memref<70x70xf32>, %info: memref<i32>) {
  gems.svd ins(%a : memref<90x70xf32>)
      outs(%u, %s, %vh, %info : memref<90x70xf32>, memref<70xf32>, memref<70x70xf32>, memref<i32>)
      {strategy = #gems.bidiagonal<band_bytes = 276, band = 16, tile = 32>}
  return
}

// A class of short rows gets none of the band's kernels.
// CHECK-LABEL: @short_rows
// CHECK-NOT: gems.panel_qr
// CHECK: gems.bidiagonalize(
// CHECK-NOT: gems.panel_qr
func.func @short_rows(%a: memref<?x?xf32>, %s: memref<?xf32>, %info: memref<i32>) {
  gems.svd ins(%a : memref<?x?xf32>) outs(%s, %info : memref<?xf32>, memref<i32>)
      {shape_class = #gems.shape_class<columns to 70>,
       strategy = #gems.bidiagonal<band_bytes = 280>}
  return
}
