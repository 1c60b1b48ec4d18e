// RUN: gems-opt %s --gems-distribute | gems-opt | FileCheck %s --implicit-check-not=gems.mma \
// RUN:   --implicit-check-not=gems.copy_async --implicit-check-not=llvm.load

!a = memref<?x?x?x?xf32>
!c = memref<?x?x?x?xf64>

// CHECK-LABEL: @slabs
// CHECK: gpu.launch
// The first slabs set out, 16 bytes at a time if the host finds that possible.
// CHECK-COUNT-2: gems.tile_copy {{.*}} extents({{.*}} {dense, padded} {{.*}} f32 as f32
// CHECK: } else {
// CHECK-COUNT-2: gems.tile_copy {{.*}} extents({{.*}} {padded} {{.*}} f32 as f32
// CHECK: gems.copy_commit
// CHECK: %[[C:.*]]:8 = gems.load_fragments {{.*}} : 32 x 32 of f64 -> 8 x vector<4xf64>

// Later slabs are copied while others are multiplied.
// CHECK: %[[ALL:.*]]:9 = scf.if
// CHECK: scf.for {{.*}} iter_args(%{{[a-z0-9]*}} = %[[C]]#0,
// CHECK-NEXT: gems.copy_wait 2
// CHECK-NEXT: gems.barrier block
// CHECK: gems.tile_mma{{.*}} : 32 x 32 x 16 of f32, f32 -> 8 x vector<4xf64> meanwhile {
// CHECK-COUNT-2: gems.tile_copy {{.*}} {dense, padded}
// CHECK-NEXT: }
// CHECK-NEXT: gems.copy_commit
// CHECK: } else {
// CHECK: gems.tile_mma{{.*}} meanwhile {

// The last levels are still owed.
// CHECK: %[[END:.*]]:9 = gems.tile_mma(%[[ALL]]#0,{{.*}} : 32 x 32 x 0 of
// CHECK: gems.store_fragments(%[[END]]#0,
// CHECK: gems.role = "matmul64"
func.func @slabs(%a: !a, %b: !a, %c: !c, %n: i64, %flag: i1) {
  gems.matmul ins(%a, %b : !a, !a) outs(%c : !c) last(%n, %n, %n) conjugate(%flag, %flag)
      negate(%flag) accumulate(%flag) {least_tile = 64 : i32, most_tile = 64 : i32}
  return
}
