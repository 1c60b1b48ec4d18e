// RUN: split-file %s %t
// RUN: gems-opt %t/input.mlir --gems-select-strategy=table=%t/table.mlir -o %t/once.mlir
// RUN: FileCheck %s --implicit-check-not=func.func < %t/once.mlir

// Entries are left alone.
// RUN: gems-opt %t/once.mlir --gems-select-strategy | diff - %t/once.mlir

//--- table.mlir
module attributes {gems.table_format = 1} {
  gems.rule "double" [f64] #gems.shape_class<rows to 4> -> #gems.register_jacobi<scope = thread>
  gems.rule "tiny" [f32] #gems.shape_class<rows to 4> -> #gems.register_jacobi<scope = thread>
  gems.rule "rows" [i64] #gems.shape_class<> -> #gems.row_scan<>
  gems.rule "tiles" [f32, i64] #gems.shape_class<> -> #gems.tile_scan<tile_bytes = 4096>
  gems.rule "small" [f32] #gems.shape_class<rows to 16> -> #gems.register_jacobi<scope = lanes>
  gems.rule "any" [f32] #gems.shape_class<> -> #gems.streamed_jacobi<pair_scope = warp>
  gems.rule "never" [f32] #gems.shape_class<> -> #gems.streamed_jacobi<pair_scope = block>
}

//--- input.mlir
!a = memref<?x?xf32>
!s = memref<?xf32>

// An entry for each rule of its op and type, until one serves all that is left.
// CHECK: func.func @dynamic_tiny({{.*}} name = "dynamic", priority = 2
// CHECK-NEXT: shape_class = #gems.shape_class<rows to 4>, strategy = #gems.register_jacobi<scope = thread>
// CHECK: func.func @dynamic_small({{.*}} name = "dynamic", priority = 1
// CHECK: func.func @dynamic_any({{.*}} name = "dynamic", priority = 0
func.func @dynamic(%a: !a, %s: !s, %info: memref<i32>) {
  gems.svd ins(%a : !a) outs(%s, %info : !s, memref<i32>)
  return
}

// CHECK: func.func @bounded_small(
// CHECK-NEXT: shape_class = #gems.shape_class<rows from 5 to 9>, strategy = #gems.register_jacobi<scope = lanes>
func.func @bounded(%a: !a, %s: !s, %info: memref<i32>) {
  gems.svd ins(%a : !a) outs(%s, %info : !s, memref<i32>)
      {shape_class = #gems.shape_class<rows from 5 to 9>}
  return
}

// CHECK: func.func @own_forced(
// CHECK-NEXT: strategy = #gems.streamed_jacobi<pair_scope = block, warps = 2>
func.func @own(%a: !a, %s: !s, %info: memref<i32>) {
  gems.svd ins(%a : !a) outs(%s, %info : !s, memref<i32>)
      {strategy = #gems.streamed_jacobi<pair_scope = block, warps = 2>}
  return
}

// The output's type picks the rule. A row scan refuses some strides, so the next
// rule is needed too.
// CHECK: func.func @overload_rows({{.*}} name = "product", priority = 1
// CHECK: func.func @overload_tiles({{.*}} name = "product", priority = 0
func.func @overload(%x: memref<?xi8>, %y: memref<?xi64>) attributes {gems.name = "product"} {
  gems.cumprod ins(%x : memref<?xi8>) outs(%y : memref<?xi64>) dim(0)
  return
}

// CHECK: func.func @copy({{.*}} {gems.entry = {description = "elementwise", name = "copy"
func.func @copy(%x: !s, %y: !s) {
  gems.cast ins(%x : !s) outs(%y : !s)
  return
}
