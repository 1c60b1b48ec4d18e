// RUN: gems-opt %s --gems-make-tall --gems-stage | gems-opt | FileCheck %s
// RUN: gems-opt %s --gems-make-tall --gems-stage | gems-opt --gems-distribute | gems-opt | \
// RUN:   FileCheck %s --check-prefix=KERNELS --implicit-check-not=gems.parallel
// RUN: gems-compile %s --emit=ptx | FileCheck %s --check-prefix=PTX

// CHECK-LABEL: @thin
// CHECK: gems.each_block "block_svd" {{.*}} team(
// CHECK: gems.parallel "shuffle"
// CHECK: gems.parallel "roots"
// CHECK: gems.mma
// CHECK: gems.parallel "values"
// CHECK-NOT: gems.each_block

// The host chooses the size of the clusters.
// KERNELS: gpu.launch clusters(
// KERNELS: gems.map_shared
// KERNELS: gems.role = "block_svd"
// KERNELS-NOT: gpu.launch

// An older GPU gets a text without them.
// PTX: .target sm_90
// PTX: mapa.shared::cluster
// PTX: .target sm_80
// PTX-NOT: {{mapa|barrier\.cluster|%cluster}}
func.func @thin(%a: memref<90x70xf32>, %u: memref<90x70xf32>, %s: memref<70xf32>,
                %vh: memref<70x70xf32>, %info: memref<i32>) {
  gems.svd ins(%a : memref<90x70xf32>)
      outs(%u, %s, %vh, %info : memref<90x70xf32>, memref<70xf32>, memref<70x70xf32>, memref<i32>)
      {shape_class = #gems.shape_class<columns to 70>, strategy = #gems.block_bidiagonal<>}
  return
}
