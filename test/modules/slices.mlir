// Slices, pads and reshapes at their edges. test_slices.py holds each to NumPy.
// Each size of the array named %by gives an amount, which is 8 less.
!x = tensor<?x?xf32>
!v = tensor<?xf32>
!four = tensor<4xf32>

func.func @pad_static(%x: !four)
    -> (!four, !four, tensor<1xf32>, tensor<0xf32>, tensor<3xf32>, tensor<3xf32>, !four) {
  %one = arith.constant 1.0 : f32
  %0 = tensor.pad %x low[1] high[-1] {
  ^bb0(%i: index):
    tensor.yield %one : f32
  } : !four to !four
  %1 = tensor.pad %x low[-1] high[1] {
  ^bb0(%i: index):
    tensor.yield %one : f32
  } : !four to !four
  %2 = tensor.pad %x low[-1] high[-2] {
  ^bb0(%i: index):
    tensor.yield %one : f32
  } : !four to tensor<1xf32>
  %3 = tensor.pad %x low[-4] high[0] {
  ^bb0(%i: index):
    tensor.yield %one : f32
  } : !four to tensor<0xf32>
  %4 = tensor.pad %x low[-6] high[5] {
  ^bb0(%i: index):
    tensor.yield %one : f32
  } : !four to tensor<3xf32>
  %5 = tensor.pad %x low[5] high[-6] {
  ^bb0(%i: index):
    tensor.yield %one : f32
  } : !four to tensor<3xf32>
  %6 = tensor.pad %x low[0] high[0] {
  ^bb0(%i: index):
    tensor.yield %one : f32
  } : !four to !four
  return %0, %1, %2, %3, %4, %5, %6
      : !four, !four, tensor<1xf32>, tensor<0xf32>, tensor<3xf32>, tensor<3xf32>, !four
}

func.func @pad_matrix(%x: !x) -> !x {
  %one = arith.constant 1.0 : f32
  %r = tensor.pad %x low[-1, 2] high[2, -3] {
  ^bb0(%i: index, %j: index):
    tensor.yield %one : f32
  } : !x to !x
  return %r : !x
}

func.func @pad_dynamic(%x: !v, %by: tensor<?x?xi1>) -> !v {
  %one = arith.constant 1.0 : f32
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %n0 = tensor.dim %by, %c0 : tensor<?x?xi1>
  %low = arith.subi %n0, %c8 : index
  %c1 = arith.constant 1 : index
  %n1 = tensor.dim %by, %c1 : tensor<?x?xi1>
  %high = arith.subi %n1, %c8 : index
  %r = tensor.pad %x low[%low] high[%high] {
  ^bb0(%i: index):
    tensor.yield %one : f32
  } : !v to !v
  return %r : !v
}

func.func @shift(%x: !four, %by: tensor<?x?xi1>) -> !four {
  %one = arith.constant 1.0 : f32
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %n0 = tensor.dim %by, %c0 : tensor<?x?xi1>
  %low = arith.subi %n0, %c8 : index
  %c1 = arith.constant 1 : index
  %n1 = tensor.dim %by, %c1 : tensor<?x?xi1>
  %high = arith.subi %n1, %c8 : index
  %r = tensor.pad %x low[%low] high[%high] {
  ^bb0(%i: index):
    tensor.yield %one : f32
  } : !four to !four
  return %r : !four
}

func.func @pad_constant() -> tensor<3xi32> {
  %x = arith.constant dense<[-1, 0, 5]> : tensor<3xi32>
  %r = tensor.pad %x low[-1] high[1] {
  ^bb0(%i: index):
    %inside = arith.constant -9 : i32
    tensor.yield %inside : i32
  } : tensor<3xi32> to tensor<3xi32>
  return %r : tensor<3xi32>
}

func.func @extract(%x: !v, %by: tensor<?x?x?xi1>) -> !v {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %n0 = tensor.dim %by, %c0 : tensor<?x?x?xi1>
  %offset = arith.subi %n0, %c8 : index
  %c1 = arith.constant 1 : index
  %n1 = tensor.dim %by, %c1 : tensor<?x?x?xi1>
  %size = arith.subi %n1, %c8 : index
  %c2 = arith.constant 2 : index
  %n2 = tensor.dim %by, %c2 : tensor<?x?x?xi1>
  %step = arith.subi %n2, %c8 : index
  %r = tensor.extract_slice %x[%offset] [%size] [%step] : !v to !v
  return %r : !v
}

func.func @insert(%part: !v, %x: !v, %by: tensor<?x?x?xi1>) -> !v {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %n0 = tensor.dim %by, %c0 : tensor<?x?x?xi1>
  %offset = arith.subi %n0, %c8 : index
  %c1 = arith.constant 1 : index
  %n1 = tensor.dim %by, %c1 : tensor<?x?x?xi1>
  %size = arith.subi %n1, %c8 : index
  %c2 = arith.constant 2 : index
  %n2 = tensor.dim %by, %c2 : tensor<?x?x?xi1>
  %step = arith.subi %n2, %c8 : index
  %r = tensor.insert_slice %part into %x[%offset] [%size] [%step] : !v into !v
  return %r : !v
}

func.func @static_steps(%x: !four) -> (!four, !four, tensor<0xf32>, !four, !four) {
  %reversed = tensor.extract_slice %x[3] [4] [-1] : !four to !four
  %repeated = tensor.extract_slice %x[1] [4] [0] : !four to !four
  %none = tensor.extract_slice %x[2] [0] [1] : !four to tensor<0xf32>
  %twice = arith.addf %x, %x : !four
  %turned = tensor.insert_slice %twice into %twice[3] [4] [-1] : !four into !four
  %kept = tensor.insert_slice %none into %reversed[1] [0] [1] : tensor<0xf32> into !four
  return %reversed, %repeated, %none, %turned, %kept : !four, !four, tensor<0xf32>, !four, !four
}

// A kernel reads one view of a temporary while it writes another.
func.func @mirror(%x: !v, %by: tensor<?x?x?xi1>) -> !v {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %n0 = tensor.dim %by, %c0 : tensor<?x?x?xi1>
  %offset = arith.subi %n0, %c8 : index
  %c1 = arith.constant 1 : index
  %n1 = tensor.dim %by, %c1 : tensor<?x?x?xi1>
  %size = arith.subi %n1, %c8 : index
  %c2 = arith.constant 2 : index
  %n2 = tensor.dim %by, %c2 : tensor<?x?x?xi1>
  %step = arith.subi %n2, %c8 : index
  %twice = arith.addf %x, %x : !v
  %part = tensor.extract_slice %twice[%offset] [%size] [%step] : !v to !v
  %r = tensor.insert_slice %part into %twice[0] [%size] [1] : !v into !v
  return %r : !v
}

func.func @flatten_reversed(%x: tensor<2x3xf32>) -> tensor<6xf32> {
  %twice = arith.addf %x, %x : tensor<2x3xf32>
  %back = tensor.extract_slice %twice[0, 2] [2, 3] [1, -1] : tensor<2x3xf32> to tensor<2x3xf32>
  %r = tensor.collapse_shape %back [[0, 1]] : tensor<2x3xf32> into tensor<6xf32>
  return %r : tensor<6xf32>
}

func.func @concat(%x: !x, %y: !x) -> !x {
  %r = tensor.concat dim(0) %x, %y, %x : (!x, !x, !x) -> !x
  return %r : !x
}

func.func @concat_static(%x: !four, %none: tensor<0xf32>) -> (!four, tensor<0xf32>) {
  %some = tensor.concat dim(0) %none, %x, %none : (tensor<0xf32>, !four, tensor<0xf32>) -> !four
  %empty = tensor.concat dim(0) %none, %none : (tensor<0xf32>, tensor<0xf32>) -> tensor<0xf32>
  return %some, %empty : !four, tensor<0xf32>
}

func.func @reshape(%x: !x, %by: tensor<?x?xi1>) -> !x {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %n0 = tensor.dim %by, %c0 : tensor<?x?xi1>
  %rows = arith.subi %n0, %c8 : index
  %c1 = arith.constant 1 : index
  %n1 = tensor.dim %by, %c1 : tensor<?x?xi1>
  %columns = arith.subi %n1, %c8 : index
  %flat = tensor.collapse_shape %x [[0, 1]] : !x into !v
  %r = tensor.expand_shape %flat [[0, 1]] output_shape [%rows, %columns] : !v into !x
  return %r : !x
}

func.func @cast(%x: !v) -> tensor<0xf32> {
  %r = tensor.cast %x : !v to tensor<0xf32>
  return %r : tensor<0xf32>
}

// Division rounds a negative size towards zero.
func.func @sized(%by: tensor<?xi1>) -> !v {
  %one = arith.constant 1.0 : f32
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %n0 = tensor.dim %by, %c0 : tensor<?xi1>
  %amount = arith.subi %n0, %c8 : index
  %c2 = arith.constant 2 : index
  %half = arith.divsi %amount, %c2 : index
  %size = arith.addi %half, %c2 : index
  %e = tensor.empty(%size) : !v
  %r = linalg.fill ins(%one : f32) outs(%e : !v) -> !v
  return %r : !v
}

func.func @constants() -> (tensor<0x3xf32>, tensor<2x2xf32>, tensor<2xi8>, tensor<f32>) {
  %none = arith.constant dense<> : tensor<0x3xf32>
  %signs = arith.constant dense<[[-0.0, 0.0], [-1.5, 0xFF800000]]> : tensor<2x2xf32>
  %least = arith.constant dense<-128> : tensor<2xi8>
  %lone = arith.constant dense<-0.0> : tensor<f32>
  return %none, %signs, %least, %lone : tensor<0x3xf32>, tensor<2x2xf32>, tensor<2xi8>, tensor<f32>
}
