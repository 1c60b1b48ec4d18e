// RUN: gems-opt %s --gems-check-input --verify-diagnostics

// expected-error @+1 {{only functions may be at the top level}}
gpu.module @empty {}

// expected-error @+1 {{needs a body of one block}}
func.func private @declared(tensor<4xf32>)

// expected-error @+1 {{has a name that LLVM reserves}}
func.func @llvm() { return }

// expected-error @+1 {{uses the unsupported type 'tensor<*xf32>'}}
func.func @unranked(%x: tensor<*xf32>) { return }

// expected-error @+1 {{cannot take an argument of type 'index'}}
func.func @index(%n: index) { return }

// expected-error @+1 {{can return only tensors, not 'f32'}}
func.func @scalar(%x: f32) -> f32 { return %x : f32 }

func.func @calls() {
  // expected-error @+1 {{is not among the ops that gems compiles}}
  func.call @calls() : () -> ()
  return
}

func.func @size(%n: i64) {
  %size = arith.index_cast %n : i64 to index
  // expected-error @+1 {{needs sizes and offsets made of constants and tensor.dim}}
  %e = tensor.empty(%size) : tensor<?xf32>
  return
}

func.func @resource() {
  // expected-error @+1 {{names a resource whose data is missing, or of another size}}
  %c = arith.constant dense_resource<__elided__> : tensor<4xf32>
  return
}

func.func @rounding(%x: f32) {
  // expected-error @+1 {{takes no rounding mode}}
  %y = arith.truncf %x downward : f32 to f16
  return
}

func.func @constants() {
  // expected-error @+1 {{must be a dense tensor of one value or of at most 256}}
  %c = arith.constant sparse<[[0]], [1.0]> : tensor<4xf32>
  return
}

func.func @unsigned() {
  // expected-error @+1 {{cannot be of an unsigned type}}
  %c = arith.constant dense<1> : tensor<4xui8>
  return
}

func.func @gather(%x: tensor<4xf32>) {
  %r = linalg.map outs(%x : tensor<4xf32>) (%old: f32) {
    %i = linalg.index 0 : index
    // expected-error @+1 {{cannot work on arrays inside another op}}
    %y = tensor.extract %x[%i] : tensor<4xf32>
    linalg.yield %y : f32
  }
  return
}

func.func @backwards(%x: memref<4xf32>, %y: memref<4xf32>) {
  // expected-error @+1 {{needs indices made of sums}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (3 - i)>, affine_map<(i) -> (i)>],
                  iterator_types = ["parallel"]}
      ins(%x : memref<4xf32>) outs(%y : memref<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  }
  return
}

func.func @computed(%x: memref<4xf32>, %flag: i1) {
  %other = arith.xori %flag, %flag : i1
  // expected-error @+1 {{needs scalars that are arguments or constants}}
  gems.cumprod ins(%x : memref<4xf32>) outs(%x : memref<4xf32>) dim(0) reverse(%other)
  return
}

// Any number of batch dimensions will do.
func.func @batches(%a: memref<2x2x3x3xf32>, %s: memref<2x2x3xf32>, %info: memref<2x2xi32>) {
  gems.svd ins(%a : memref<2x2x3x3xf32>) outs(%s, %info : memref<2x2x3xf32>, memref<2x2xi32>)
  return
}
