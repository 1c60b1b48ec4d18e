// RUN: gems-opt %s | gems-opt | FileCheck %s
// RUN: gems-opt %s --mlir-print-op-generic | gems-opt | FileCheck %s

!global = !llvm.ptr<1>
!shared = !llvm.ptr<3>

// CHECK-LABEL: @copies
// CHECK: gems.tile_copy %arg0[%arg2] to %arg1 extents(%arg3) shape(%arg2, %arg2, %arg2) strides(%arg2, %arg2, %arg2) image_strides(%arg3, %arg3, %arg3) by warp of %arg3 : !llvm.ptr<1> to !llvm.ptr<3>, f16 as f32
// CHECK: gems.tile_copy %arg1 to %arg0 shape(%arg2, %arg2) {{.*}} by block of %arg3 conjugate(%arg4) : !llvm.ptr<3> to !llvm.ptr<1>, complex<f32> as complex<f32>
// CHECK: gems.tile_copy %arg1 to %arg0 {{.*}} vectors(%arg4, %arg4, %arg2, %arg2) shift(%arg3) :
// CHECK: gems.tile_copy %arg0 extents({{.*}} : !llvm.ptr<1>, i8 as i8
// CHECK: gems.tile_copy {{.*}}, i1 as i8
func.func @copies(%array: !global, %image: !shared, %n: i64, %i: i32, %flag: i1) {
  gems.tile_copy %array[%n] to %image extents(%i) shape(%n, %n, %n) strides(%n, %n, %n)
      image_strides(%i, %i, %i) by warp of %i : !global to !shared, f16 as f32
  gems.tile_copy %image to %array shape(%n, %n) strides(%n, %n) image_strides(%i, %i)
      by block of %i conjugate(%flag) : !shared to !global, complex<f32> as complex<f32>
  gems.tile_copy %image to %array extents(%i, %i, %i) shape(%n, %n, %n) strides(%n, %n, %n)
      image_strides(%i, %i, %i) by block of %i vectors(%flag, %flag, %n, %n) shift(%i)
      : !shared to !global, i8 as i8
  gems.tile_copy %array extents(%i, %i, %i) shape(%n, %n, %n) strides(%n, %n, %n)
      image_strides(%i, %i, %i) by block of %i vectors(%flag, %flag, %n, %n) : !global, i8 as i8
  gems.tile_copy %image to %array shape(%n, %n) strides(%n, %n) image_strides(%i, %i)
      by warp of %i : !shared to !global, i1 as i8
  return
}

// CHECK-LABEL: @product
// CHECK: %sums:2 = gems.load_fragments %arg0[%arg2, %arg2] strides(%arg2, %arg2) within(%arg2, %arg2) scale(%arg5 : f64) enable(%arg4) : 16 x 8 of complex<f32> -> 2 x vector<4xf64>
// CHECK: %[[NEXT:.*]]:3 = gems.tile_mma(%sums#0, %sums#1) owed(%{{.*}} : vector<6xf64>) + %arg1[%arg3] strides(%arg3, %arg3) conjugate(%arg4) * %arg1[%arg3] {{.*}} : 16 x 8 x 4 of complex<f32>, complex<f64> -> 2 x vector<4xf64> meanwhile {
// CHECK-NEXT: gems.tile_copy {{.*}} {padded}
// CHECK: gems.store_fragments(%[[NEXT]]#0, %[[NEXT]]#1) to %arg0[%arg2, %arg2] {{.*}} paired(%arg4) : 2 x vector<4xf64> -> 16 x 8 of complex<f32>
func.func @product(%array: !global, %image: !shared, %n: i64, %i: i32, %flag: i1, %sign: f64) {
  %side = arith.constant 8 : i64
  %threads = arith.constant 32 : i32
  %c:2 = gems.load_fragments %array[%n, %n] strides(%n, %n) within(%n, %n) scale(%sign : f64)
      enable(%flag) : 16 x 8 of complex<f32> -> 2 x vector<4xf64>
  %owed = arith.constant dense<0.0> : vector<6xf64>
  %d:3 = gems.tile_mma (%c#0, %c#1) owed(%owed : vector<6xf64>)
      + %image[%i] strides(%i, %i) conjugate(%flag)
      * %image[%i] strides(%i, %i) conjugate(%flag)
      : 16 x 8 x 4 of complex<f32>, complex<f64> -> 2 x vector<4xf64> meanwhile {
    gems.tile_copy %array to %image shape(%side, %side) strides(%n, %n) image_strides(%i, %i)
        by block of %threads {padded} : !global to !shared, f32 as f32
  }
  gems.store_fragments (%d#0, %d#1) to %array[%n, %n] strides(%n, %n) within(%n, %n)
      scale(%sign : f64) paired(%flag) : 2 x vector<4xf64> -> 16 x 8 of complex<f32>
  return
}
