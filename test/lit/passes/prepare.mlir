// RUN: gems-opt %s --gems-prepare --split-input-file --verify-diagnostics | FileCheck %s

// A result goes to the argument that its chain of `outs` starts from.
// CHECK-LABEL: @destinations
// CHECK-SAME: (%[[X:.*]]: tensor<4xf32> {bufferization.writable = false}, %[[Y:.*]]: tensor<4xf32>)
// CHECK-SAME: -> (tensor<4xf32> {gems.destination = 1 : i64}, tensor<4xf32>)
// CHECK-NOT: linalg.copy
// CHECK: linalg.generic
!t = tensor<4xf32>
func.func @destinations(%x: !t, %y: !t) -> (!t, !t) {
  %0 = linalg.copy ins(%x : !t) outs(%y : !t) -> !t
  %1 = linalg.square ins(%0 : !t) outs(%0 : !t) -> !t
  %2 = arith.negf %x : !t
  return %1, %2 : !t, !t
}

// -----

// A graph becomes one op, which computes each value once and reads each array once.
// CHECK-LABEL: @graph
// CHECK-NOT: linalg.generic
// CHECK: linalg.generic {{.*}} ins(%arg0, %arg1 :
// CHECK-NEXT: ^bb0(%[[X:.*]]: f32, %[[W:.*]]: f32, %{{.*}}: f32):
// CHECK-NEXT: %[[A:.*]] = arith.addf %[[X]], %[[W]]
// CHECK-NEXT: %[[B:.*]] = arith.mulf %[[A]], %[[A]]
// CHECK-NEXT: %[[C:.*]] = arith.subf %[[B]], %[[A]]
// CHECK-NEXT: %[[D:.*]] = arith.divf %[[C]], %[[W]]
// CHECK-NEXT: linalg.yield %[[D]]
// CHECK-NOT: linalg.generic
!t = tensor<?xf32>
func.func @graph(%x: !t, %w: !t) -> !t {
  %a = arith.addf %x, %w : !t
  %b = arith.mulf %a, %a : !t
  %c = arith.subf %b, %a : !t
  %d = arith.divf %c, %w : !t
  return %d : !t
}

// -----

// A value that is read in two orders is stored.
// CHECK-LABEL: @stored
// CHECK: %[[A:.*]] = linalg.generic
// CHECK: arith.negf
// CHECK: linalg.generic {{.*}} ins(%[[A]], %[[A]] :
// CHECK-NOT: linalg.generic
!t = tensor<3x3xf32>
func.func @stored(%x: !t) -> !t {
  %e = tensor.empty() : !t
  %a = arith.negf %x : !t
  %b = linalg.transpose ins(%a : !t) outs(%e : !t) permutation = [1, 0]
  %c = arith.subf %a, %b : !t
  return %c : !t
}

// -----

// The host computes with no user's op.
// CHECK-LABEL: @scalars
// CHECK-NOT: arith.mulf
// CHECK: linalg.generic
// CHECK-NEXT: ^bb0
// CHECK-NEXT: %[[A:.*]] = arith.mulf %arg0, %arg0
// CHECK-NEXT: %[[B:.*]] = arith.negf %[[A]]
// CHECK-NEXT: %[[C:.*]] = arith.divf %[[A]], %[[B]]
// CHECK-NEXT: linalg.yield %[[C]]
func.func @scalars(%s: f32, %y: tensor<4xf32>) -> tensor<4xf32> {
  %a = arith.mulf %s, %s : f32
  %b = arith.negf %a : f32
  %c = arith.divf %a, %b : f32
  %r = linalg.fill ins(%c : f32) outs(%y : tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

// CHECK-LABEL: @negative_pad
// CHECK: %[[FILLED:.*]] = linalg.generic
// CHECK: %[[KEPT:.*]] = tensor.extract_slice %arg0[0] [3] [1]
// CHECK: tensor.insert_slice %[[KEPT]] into %[[FILLED]][1] [3] [1]
func.func @negative_pad(%x: tensor<4xf32>, %value: f32) -> tensor<4xf32> {
  %r = tensor.pad %x low[1] high[-1] {
  ^bb0(%i: index):
    tensor.yield %value : f32
  } : tensor<4xf32> to tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

func.func @too_negative(%x: tensor<4xf32>, %value: f32) -> tensor<?xf32> {
  %low = arith.constant -3 : index
  // expected-error @+1 {{would leave -1 elements along dimension 0}}
  %r = tensor.pad %x low[%low] high[-2] {
  ^bb0(%i: index):
    tensor.yield %value : f32
  } : tensor<4xf32> to tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

// A large product keeps its body, so its producer stays apart.
// CHECK-LABEL: @product
// CHECK: %[[A:.*]] = linalg.generic
// CHECK: arith.negf
// CHECK: linalg.generic {{.*}}"reduction"{{.*}} ins(%[[A]], %arg0 :
!t = tensor<32x32xf32>
func.func @product(%x: !t, %y: !t) -> !t {
  %a = arith.negf %x : !t
  %r = linalg.matmul ins(%a, %x : !t, !t) outs(%y : !t) -> !t
  return %r : !t
}

// -----

// Without U and Vh, only the values are computed.
// CHECK-LABEL: @values
// CHECK: gems.svd {{.*}} -> tensor<3xf32>, tensor<i32>{{$}}
!t = tensor<3x3xf32>
func.func @values(%a: !t) -> tensor<3xf32> {
  %e = tensor.empty() : !t
  %s = tensor.empty() : tensor<3xf32>
  %info = tensor.empty() : tensor<i32>
  %r:4 = gems.svd ins(%a : !t) outs(%e, %s, %e, %info : !t, tensor<3xf32>, !t, tensor<i32>)
      -> !t, tensor<3xf32>, !t, tensor<i32>
  return %r#1 : tensor<3xf32>
}
