// RUN: split-file %s %t
// RUN: gems-opt %t/input.mlir --gems-classify --gems-select-strategy=table=%t/table.mlir -o %t/entries.mlir
// RUN: FileCheck %s --implicit-check-not=func.func < %t/entries.mlir
// RUN: gems-opt %t/entries.mlir --gems-guard --gems-make-tall --gems-stage | gems-opt --gems-expand-stages \
// RUN:   --gems-split-batch --gems-decompose --gems-expand-factorizations --gems-distribute \
// RUN:   | FileCheck %s --check-prefix=HOST --implicit-check-not=gpu.launch --implicit-check-not=gems.first_fit

//--- table.mlir
module attributes {gems.table_format = 1} {
  gems.rule "tiny" [f32] #gems.shape_class<rows to 4, batch from 8> -> #gems.register_jacobi<scope = thread>
  gems.rule "any" [f32] #gems.shape_class<> -> #gems.streamed_jacobi<pair_scope = warp>
  gems.rule "rows" [f32] #gems.shape_class<unit_stride = 1, length to 128> -> #gems.row_scan<>
  gems.rule "tiles" [f32] #gems.shape_class<> -> #gems.tile_scan<tile_bytes = 4096>
}

//--- input.mlir
// One entry, in which each op has all its rules.
// CHECK: func.func @both_ops(
// CHECK-NEXT: gems.svd {{.*}} #gems.first_of<<"tiny" #gems.shape_class<batch from 8, rows to 4> -> #gems.register_jacobi<scope = thread>>, <"any" #gems.shape_class<> ->
// CHECK-NEXT: gems.cumprod {{.*}} #gems.first_of<<"rows" #gems.shape_class<length to 128, unit_stride = 1> -> {{.*}}, <"tiles"

// The batch is only a preference, since a plan may run a smaller one.
// HOST-LABEL: @both_ops
// HOST: %[[MANY:.*]] = arith.cmpi sge, %{{.*}}, %c8_i64
// HOST: gems.first_fit(%[[MANY]], %true
// HOST: gpu.launch
// HOST: }, {
// HOST: gpu.launch
// HOST: gems.first_fit(%true{{[_0-9]*}}, %true
// HOST: gpu.launch
// HOST: }, {
// HOST: gpu.launch
func.func @both(%a: memref<?x?x?xf32>, %s: memref<?x?xf32>, %info: memref<?xi32>) {
  gems.svd ins(%a : memref<?x?x?xf32>) outs(%s, %info : memref<?x?xf32>, memref<?xi32>)
  gems.cumprod ins(%s : memref<?x?xf32>) outs(%s : memref<?x?xf32>) dim(1)
  return
}

// A temporary is dense, which settles the rules of the scans on it.
// CHECK: func.func @settled_ops(
// HOST-LABEL: @settled_ops
// HOST: gems.first_fit(%true{{[_0-9]*}})
// HOST-COUNT-2: gpu.launch
func.func @settled() {
  %x = memref.alloc() : memref<32x32xf32>
  gems.cumprod ins(%x : memref<32x32xf32>) outs(%x : memref<32x32xf32>) dim(1)
  gems.cumprod ins(%x : memref<32x32xf32>) outs(%x : memref<32x32xf32>) dim(0)
  return
}
