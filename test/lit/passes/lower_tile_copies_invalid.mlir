// RUN: gems-opt %s --gems-lower-tile-copies --verify-diagnostics

!global = !llvm.ptr<1>
!shared = !llvm.ptr<3>

func.func @on_host(%array: !global, %image: !shared, %n: i64, %i: i32) {
  // expected-error @+1 {{must lie in a launch to be lowered}}
  gems.tile_copy %array to %image shape(%n, %n) strides(%n, %n) image_strides(%i, %i)
      by block of %i : !global to !shared, f32 as f32
  return
}

func.func @layout_of_a_thread(%array: !global, %n: i64, %i: i32, %flag: i1, %size: index) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %size, %gy = %size, %gz = %size)
      threads(%u, %v, %w) in (%bx = %size, %by = %size, %bz = %size) {
    %image = gems.shared_memory
    %mine = arith.index_cast %u : index to i64
    // expected-error @+1 {{needs its layout from host code}}
    gems.tile_copy %array to %image shape(%n, %mine) strides(%n, %n) image_strides(%i, %i)
        by block of %i : !global to !shared, f32 as f32
    gpu.terminator
  }
  return
}

func.func @unexpanded_product(%array: !global, %n: i64, %i: i32, %flag: i1, %size: index) {
  %side = arith.constant 16 : i64
  %threads = arith.constant 64 : i32
  gpu.launch blocks(%x, %y, %z) in (%gx = %size, %gy = %size, %gz = %size)
      threads(%u, %v, %w) in (%bx = %size, %by = %size, %bz = %size) {
    %image = gems.shared_memory
    %c = arith.constant dense<0.0> : vector<4xf64>
    %owed = arith.constant dense<0.0> : vector<3xf64>
    %d:2 = gems.tile_mma (%c) owed(%owed : vector<3xf64>)
        + %image[%i] strides(%i, %i) conjugate(%flag)
        * %image[%i] strides(%i, %i) conjugate(%flag)
        : 16 x 8 x 4 of f32, f32 -> 1 x vector<4xf64> meanwhile {
      // expected-error @+1 {{must leave its product to be lowered}}
      gems.tile_copy %array to %image shape(%side, %side) strides(%n, %n) image_strides(%i, %i)
          by block of %threads {padded} : !global to !shared, f32 as f32
    }
    gpu.terminator
  }
  return
}
