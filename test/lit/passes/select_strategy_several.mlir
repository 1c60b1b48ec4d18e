// RUN: gems-opt %s --gems-classify --gems-select-strategy | grep func.func > %t
// RUN: FileCheck %s --implicit-check-not=_gram < %t
// RUN: %{python} -c "assert len(open('%t').readlines()) <= 32"

// The rules of both ops make too many pairs. The SVD keeps its two most general,
// so that a large matrix is still spread over the device.
// CHECK: @both_bidiagonal_tiles(
// CHECK: @both_streamed_tiles(
func.func @both(%a: memref<?x?xf32>, %s: memref<?xf32>, %info: memref<i32>) {
  gems.svd ins(%a : memref<?x?xf32>) outs(%s, %info : memref<?xf32>, memref<i32>)
  gems.cumprod ins(%s : memref<?xf32>) outs(%s : memref<?xf32>) dim(0)
  return
}
