// RUN: gems-opt %s --split-input-file --verify-diagnostics

func.func @f(%array: !llvm.ptr<1>, %image: !llvm.ptr<3>, %n: i64, %i: i32) {
  // expected-error @+1 {{needs two or three dimensions, and both strides of each}}
  gems.tile_copy %array to %image shape(%n, %n) strides(%n) image_strides(%i, %i)
      by block of %i : !llvm.ptr<1> to !llvm.ptr<3>, f32 as f32
  return
}

// -----

func.func @f(%array: !llvm.ptr<1>, %image: !llvm.ptr<3>, %n: i64, %i: i32) {
  // expected-error @+1 {{needs a warp or a block}}
  gems.tile_copy %array to %image shape(%n, %n) strides(%n, %n) image_strides(%i, %i)
      by thread of %i : !llvm.ptr<1> to !llvm.ptr<3>, f32 as f32
  return
}

// -----

func.func @f(%array: !llvm.ptr<1>, %n: i64, %i: i32) {
  // expected-error @+1 {{needs a global and a shared pointer}}
  gems.tile_copy %array to %array shape(%n, %n) strides(%n, %n) image_strides(%i, %i)
      by block of %i : !llvm.ptr<1> to !llvm.ptr<1>, f32 as f32
  return
}

// -----

func.func @f(%array: !llvm.ptr<1>, %n: i64, %i: i32) {
  // expected-error @+1 {{needs a global and a shared pointer}}
  gems.tile_copy %array shape(%n, %n) strides(%n, %n) image_strides(%i, %i)
      by block of %i : !llvm.ptr<1>, f32 as f32
  return
}

// -----

func.func @f(%array: !llvm.ptr<1>, %image: !llvm.ptr<3>, %n: i64, %i: i32) {
  // expected-error @+1 {{cannot hold 'i32' as 'f32'}}
  gems.tile_copy %array to %image shape(%n, %n) strides(%n, %n) image_strides(%i, %i)
      by block of %i : !llvm.ptr<1> to !llvm.ptr<3>, i32 as f32
  return
}

// -----

func.func @f(%array: !llvm.ptr<1>, %image: !llvm.ptr<3>, %n: i64, %i: i32, %flag: i1) {
  // expected-error @+1 {{can conjugate or shift only a copy to global memory}}
  gems.tile_copy %array to %image shape(%n, %n) strides(%n, %n) image_strides(%i, %i)
      by block of %i conjugate(%flag) : !llvm.ptr<1> to !llvm.ptr<3>, f32 as f32
  return
}

// -----

func.func @f(%array: !llvm.ptr<1>, %image: !llvm.ptr<3>, %n: i64, %i: i32) {
  // expected-error @+1 {{needs a part [p, n] of a padded copy}}
  gems.tile_copy %array to %image shape(%n, %n) strides(%n, %n) image_strides(%i, %i)
      by block of %i {padded, part = array<i32: 2, 2>} : !llvm.ptr<1> to !llvm.ptr<3>, f32 as f32
  return
}

// -----

func.func @f(%array: !llvm.ptr<1>, %image: !llvm.ptr<3>, %n: i64, %i: i32) {
  // expected-error @+1 {{can pad only a copy of elements to shared memory}}
  gems.tile_copy %image to %array shape(%n, %n) strides(%n, %n) image_strides(%i, %i)
      by block of %i {padded} : !llvm.ptr<3> to !llvm.ptr<1>, f32 as f32
  return
}

// -----

func.func @f(%array: !llvm.ptr<1>, %image: !llvm.ptr<3>, %n: i64, %i: i32) {
  // expected-error @+1 {{needs both extents to pad, or neither}}
  gems.tile_copy %array to %image extents(%i) shape(%n, %n) strides(%n, %n) image_strides(%i, %i)
      by block of %i {padded} : !llvm.ptr<1> to !llvm.ptr<3>, f32 as f32
  return
}

// -----

func.func @f(%array: !llvm.ptr<1>, %image: !llvm.ptr<3>, %n: i64, %i: i32) {
  // expected-error @+1 {{can pad only two constant sizes that its threads share evenly}}
  gems.tile_copy %array to %image shape(%n, %n) strides(%n, %n) image_strides(%i, %i)
      by block of %i {padded} : !llvm.ptr<1> to !llvm.ptr<3>, f32 as f32
  return
}

// -----

func.func @f(%array: !llvm.ptr<1>, %image: !llvm.ptr<3>, %n: i64, %i: i32, %flag: i1) {
  // expected-error @+1 {{can move vectors only with three extents}}
  gems.tile_copy %array to %image shape(%n, %n, %n) strides(%n, %n, %n) image_strides(%i, %i, %i)
      by block of %i vectors(%flag, %flag, %n, %n) : !llvm.ptr<1> to !llvm.ptr<3>, f32 as f32
  return
}

// -----

func.func @f(%array: !llvm.ptr<1>, %image: !llvm.ptr<3>, %n: i64, %i: i32) {
  // expected-error @+1 {{for extents in its last two dimensions}}
  gems.tile_copy %array to %image extents(%i) shape(%n, %n) strides(%n, %n) image_strides(%i, %i)
      by block of %i : !llvm.ptr<1> to !llvm.ptr<3>, f32 as f32
  return
}

// -----

func.func @f(%image: !llvm.ptr<3>, %i: i32, %flag: i1, %c: vector<4xf64>, %o: vector<3xf64>) {
  // expected-error @+1 {{needs a depth that is a multiple of 4}}
  %d:2 = gems.tile_mma (%c) owed(%o : vector<3xf64>) + %image[%i] strides(%i, %i) conjugate(%flag)
      * %image[%i] strides(%i, %i) conjugate(%flag) : 16 x 8 x 6 of f32, f32 -> 1 x vector<4xf64>
  return
}

// -----

func.func @f(%image: !llvm.ptr<3>, %i: i32, %flag: i1, %c: vector<4xf64>, %o: vector<3xf64>) {
  // expected-error @+1 {{cannot sum 'i32'}}
  %d:2 = gems.tile_mma (%c) owed(%o : vector<3xf64>) + %image[%i] strides(%i, %i) conjugate(%flag)
      * %image[%i] strides(%i, %i) conjugate(%flag) : 16 x 8 x 4 of f32, i32 -> 1 x vector<4xf64>
  return
}

// -----

func.func @f(%image: !llvm.ptr<3>, %i: i32, %flag: i1, %c: vector<4xf64>, %o: vector<3xf64>) {
  // expected-error @+1 {{needs a value for each part of each 16 x 8 sums}}
  %d:2 = gems.tile_mma (%c) owed(%o : vector<3xf64>) + %image[%i] strides(%i, %i) conjugate(%flag)
      * %image[%i] strides(%i, %i) conjugate(%flag) : 32 x 8 x 4 of f32, f32 -> 1 x vector<4xf64>
  return
}

// -----

func.func @f(%image: !llvm.ptr<3>, %i: i32, %flag: i1, %c: vector<4xf64>, %o: vector<3xf64>) {
  // expected-error @+1 {{needs a value for each part of each 16 x 8 sums}}
  %d:2 = gems.tile_mma (%c) owed(%o : vector<3xf64>) + %image[%i] strides(%i, %i) conjugate(%flag)
      * %image[%i] strides(%i, %i) conjugate(%flag) : 16 x 8 x 4 of f32, complex<f32> -> 1 x vector<4xf64>
  return
}

// -----

func.func @f(%image: !llvm.ptr<3>, %i: i32, %flag: i1, %c: vector<4xf64>, %o: vector<3xf64>) {
  // expected-error @+1 {{can do only whole, padded tile copies meanwhile}}
  %d:2 = gems.tile_mma (%c) owed(%o : vector<3xf64>) + %image[%i] strides(%i, %i) conjugate(%flag)
      * %image[%i] strides(%i, %i) conjugate(%flag) : 16 x 8 x 4 of f32, f32 -> 1 x vector<4xf64> meanwhile {
    gems.copy_commit
  }
  return
}

// -----

func.func @f(%array: !llvm.ptr<1>, %n: i64, %flag: i1, %c: vector<4xf64>, %sign: f64) {
  // expected-error @+1 {{needs two or more indices, and a stride for each}}
  gems.store_fragments (%c) to %array[%n] strides(%n) within(%n, %n) scale(%sign : f64)
      paired(%flag) : 1 x vector<4xf64> -> 16 x 8 of f32
  return
}

// -----

func.func @f(%image: !llvm.ptr<3>) {
  // expected-error @+1 {{needs one or more pairs of images}}
  %sums = gems.group_mma (%image, %image) * (%image) -> vector<32xf32>
  return
}

// -----

func.func @f(%image: !llvm.ptr<3>, %c: vector<64xf32>) {
  // expected-error @+1 {{needs a result like its addend}}
  %sums = gems.group_mma (%image) * (%image) + %c : vector<64xf32> -> vector<32xf32>
  return
}

// -----

func.func @f(%image: !llvm.ptr<3>, %i: i32, %flag: i1, %c: vector<4xf64>, %o: vector<6xf64>) {
  // expected-error @+1 {{must owe whole levels that divide its depth}}
  %d:2 = gems.tile_mma (%c) owed(%o : vector<6xf64>) + %image[%i] strides(%i, %i) conjugate(%flag)
      * %image[%i] strides(%i, %i) conjugate(%flag) : 16 x 8 x 12 of f32, f32 -> 1 x vector<4xf64>
  return
}

// -----

func.func @f(%array: !llvm.ptr<1>, %image: !llvm.ptr<3>, %n: i64, %i: i32) {
  // expected-error @+1 {{can be dense only if it pads, and keeps the type}}
  gems.tile_copy %array to %image shape(%n, %n) strides(%n, %n) image_strides(%i, %i)
      by block of %i {dense} : !llvm.ptr<1> to !llvm.ptr<3>, f32 as f32
  return
}
