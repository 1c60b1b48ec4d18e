// RUN: gems-opt %s --gems-make-tall --gems-split-batch --gems-decompose --gems-expand-factorizations -o %t
// RUN: gems-opt %t --gems-distribute | FileCheck %s --implicit-check-not=tensor \
// RUN:   --implicit-check-not=gems.each_matrix --implicit-check-not=memref.transpose

!a = memref<?x?x?xf32>
!s = memref<?x?xf32>
!info = memref<?xi32>

// A thread holds whole columns, and needs no other's.
// CHECK-LABEL: @thread
// CHECK-NOT: gems.workspace
// CHECK: gpu.launch
// CHECK-NOT: gems.exchange
// CHECK: gems.tile_copy {{.*}} by warp {{.*}} : !llvm.ptr<1> to !llvm.ptr<3>
// CHECK-NOT: gems.exchange
// CHECK: gems.rotate {{.*}} : vector<4xf32>
// CHECK-NOT: gems.exchange
// CHECK: gpu.terminator
func.func @thread(%a: !a, %s: !s, %info: !info) {
  gems.svd ins(%a : !a) outs(%s, %info : !s, !info)
      {shape_class = #gems.shape_class<rows to 4>, strategy = #gems.register_jacobi<scope = thread>}
  return
}

// Columns travel between lanes, and the block never waits.
// CHECK-LABEL: @lanes
// CHECK-NOT: gems.workspace
// CHECK: gpu.launch
// CHECK-NOT: gems.barrier block
// CHECK: gems.rotate {{.*}} : vector<8xf32>
// CHECK: gems.exchange {{.*}} : vector<8xf32>
// CHECK-NOT: gems.barrier block
// CHECK: gpu.terminator
func.func @lanes(%a: !a, %s: !s, %info: !info) {
  gems.svd ins(%a : !a) outs(%s, %info : !s, !info)
      {shape_class = #gems.shape_class<rows to 8>, strategy = #gems.register_jacobi<scope = lanes>}
  return
}

// Each of four warps holds a quarter of the rows.
// CHECK-LABEL: @block
// CHECK: gems.device_limit shared_bytes
// CHECK: gems.require
// CHECK: gpu.launch
// CHECK: gems.tile_copy {{.*}} by block {{.*}} : !llvm.ptr<1> to !llvm.ptr<3>
// CHECK: gems.reduce sum{{.*}} warps(
// CHECK: gems.rotate {{.*}} : vector<10xf32>
// CHECK: gems.tile_copy {{.*}} by block {{.*}} : !llvm.ptr<3> to !llvm.ptr<1>
// CHECK: gems.max_threads = 128
func.func @block(%a: !a, %s: !s, %info: !info) {
  gems.svd ins(%a : !a) outs(%s, %info : !s, !info)
      {shape_class = #gems.shape_class<rows to 40>, strategy = #gems.register_jacobi<scope = block, warps = 4>}
  return
}

// CHECK-LABEL: @streamed
// CHECK: gems.workspace
// CHECK: gpu.launch
// CHECK: gems.jacobi_rotation
// CHECK: gems.barrier block
func.func @streamed(%a: !a, %s: !s, %info: !info) {
  gems.svd ins(%a : !a) outs(%s, %info : !s, !info)
      {shape_class = #gems.shape_class<>, strategy = #gems.streamed_jacobi<pair_scope = warp>}
  return
}

// Tiles of 16 rows reduce the matrix, lanes sweep its 12 rows, and tiles make U.
// CHECK-LABEL: @after_qr
// CHECK-NOT: gems.workspace
// CHECK: gpu.launch
// CHECK: gems.tile_copy {{.*}} by block {{.*}} : !llvm.ptr<1> to !llvm.ptr<3>
// CHECK: gems.pair_gram {{.*}} : vector<16xf32>
// CHECK: gems.rotate {{.*}} : vector<12xf32>
// CHECK: gems.tile_copy {{.*}} by warp {{.*}} : !llvm.ptr<3> to !llvm.ptr<1>
// CHECK: gems.pair_gram {{.*}} : vector<16xf32>
// CHECK: gems.tile_copy {{.*}} by block {{.*}} : !llvm.ptr<3> to !llvm.ptr<1>
// CHECK: gems.max_threads = 512
func.func @after_qr(%a: !a, %u: !a, %s: !s, %vh: !a, %info: !info) {
  gems.svd ins(%a : !a) outs(%u, %s, %vh, %info : !a, !s, !a, !info)
      {shape_class = #gems.shape_class<columns to 12>, strategy = #gems.qr_jacobi<>}
  return
}

// Without vectors, the third kernel is left out.
// CHECK-LABEL: @split
// CHECK: gems.workspace
// CHECK: gpu.launch
// CHECK-NOT: gems.rotate
// CHECK: gems.role = "reduce"
// CHECK: gems.rotate
// CHECK: gems.max_threads = 32 {{.*}}gems.role = "sweep"
// CHECK-NOT: gpu.launch
func.func @split(%a: !a, %s: !s, %info: !info) {
  gems.svd ins(%a : !a) outs(%s, %info : !s, !info)
      {shape_class = #gems.shape_class<columns to 12>, strategy = #gems.qr_jacobi<split = true>}
  return
}
