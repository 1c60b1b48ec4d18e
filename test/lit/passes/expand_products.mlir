// RUN: gems-opt %s --gems-expand-products | gems-opt | FileCheck %s \
// RUN:   --implicit-check-not=gems.tile_mma --implicit-check-not=_fragments --implicit-check-not=gems.mma

!global = !llvm.ptr<1>
!shared = !llvm.ptr<3>
!sums = vector<4xf64>

// A level is read before the one that is owed is multiplied, and a part of the copy
// follows each row of fragments. The last level is only read.
// CHECK-LABEL: @real
// CHECK-COUNT-5: arith.extf {{.*}} : f32 to f64
// CHECK: %[[UPPER:.*]] = gems.mma %{{.*}}, %{{.*}}, %arg0
// CHECK-NEXT: gems.tile_copy {{.*}} part = array<i32: 0, 4>
// CHECK: %[[LOWER:.*]] = gems.mma %{{.*}}, %{{.*}}, %arg1
// CHECK-NEXT: gems.tile_copy {{.*}} part = array<i32: 1, 4>
// CHECK-COUNT-5: arith.extf {{.*}} : f32 to f64
// CHECK: %[[FIRST:.*]] = gems.mma %{{.*}}, %{{.*}}, %[[UPPER]]
// CHECK-NEXT: gems.tile_copy {{.*}} part = array<i32: 2, 4>
// CHECK: %[[SECOND:.*]] = gems.mma %{{.*}}, %{{.*}}, %[[LOWER]]
// CHECK-NEXT: gems.tile_copy {{.*}} part = array<i32: 3, 4>
// CHECK-NEXT: %[[OWING:.*]] = vector.from_elements {{.*}} : vector<5xf64>
// CHECK-NEXT: return %[[FIRST]], %[[SECOND]], %[[OWING]]
func.func @real(%upper: !sums, %lower: !sums, %owed: vector<5xf64>, %array: !global,
                %image: !shared, %n: i64, %i: i32, %flag: i1) -> (!sums, !sums, vector<5xf64>) {
  %side = arith.constant 16 : i64
  %threads = arith.constant 32 : i32
  %d:3 = gems.tile_mma (%upper, %lower) owed(%owed : vector<5xf64>)
      + %image[%i] strides(%i, %i) conjugate(%flag)
      * %image[%i] strides(%i, %i) conjugate(%flag) : 32 x 8 x 8 of f32, f32 -> 2 x !sums meanwhile {
    gems.tile_copy %array to %image shape(%side, %side) strides(%n, %n) image_strides(%i, %i)
        by block of %threads {padded} : !global to !shared, f32 as f32
  }
  return %d#0, %d#1, %d#2 : !sums, !sums, vector<5xf64>
}

// A complex product is four real ones, one of them negated.
// CHECK-LABEL: @complex
// CHECK-DAG: arith.negf
// CHECK-DAG: %[[RE:.*]] = gems.mma %{{.*}}, %{{.*}}, %arg0
// CHECK-DAG: %[[REAL:.*]] = gems.mma %{{.*}}, %{{.*}}, %[[RE]]
// CHECK-DAG: %[[IM:.*]] = gems.mma %{{.*}}, %{{.*}}, %arg1
// CHECK-DAG: %[[IMAGINARY:.*]] = gems.mma %{{.*}}, %{{.*}}, %[[IM]]
// CHECK: return %[[REAL]], %[[IMAGINARY]]
func.func @complex(%re: !sums, %im: !sums, %owed: vector<6xf64>, %image: !shared, %i: i32,
                   %flag: i1) -> (!sums, !sums) {
  %d:3 = gems.tile_mma (%re, %im) owed(%owed : vector<6xf64>)
      + %image[%i] strides(%i, %i) conjugate(%flag)
      * %image[%i] strides(%i, %i) conjugate(%flag)
      : 16 x 8 x 0 of complex<f64>, complex<f64> -> 2 x !sums
  return %d#0, %d#1 : !sums, !sums
}

// In f32 a lane reads all that its own sums need, by vectors where it can, and owes nothing.
// CHECK-LABEL: @single
// CHECK: scf.if
// CHECK-COUNT-2: llvm.load {{.*}} -> vector<4xf32>
// CHECK: } else {
// CHECK-COUNT-16: math.fma {{.*}} : f32
// CHECK-NOT: math.fma
// CHECK: return %{{.*}}, %arg1
func.func @single(%c: vector<4xf32>, %owed: vector<3xf32>, %image: !shared, %i: i32, %flag: i1)
    -> (vector<4xf32>, vector<3xf32>) {
  %d:2 = gems.tile_mma (%c) owed(%owed : vector<3xf32>)
      + %image[%i] strides(%i, %i) conjugate(%flag)
      * %image[%i] strides(%i, %i) conjugate(%flag)
      : 16 x 8 x 4 of f32, f32 -> 1 x vector<4xf32>
  return %d#0, %d#1 : vector<4xf32>, vector<3xf32>
}

// A lane has two pairs of a fragment. Loads take no branch of their own.
// CHECK-LABEL: @memory
// CHECK: scf.if %arg2 -> (vector<4xf64>)
// CHECK-NOT: scf.if
// CHECK-COUNT-4: llvm.load {{.*}} -> f32
// CHECK: scf.if %arg3 {
// CHECK-COUNT-2: llvm.store {{.*}} : vector<2xf32>
// CHECK: } else {
// CHECK-COUNT-4: llvm.store {{.*}} : f32
func.func @memory(%array: !global, %n: i64, %enable: i1, %paired: i1, %sign: f64) {
  %c = gems.load_fragments %array[%n, %n] strides(%n, %n) within(%n, %n) scale(%sign : f64)
      enable(%enable) : 16 x 8 of f32 -> 1 x !sums
  gems.store_fragments (%c) to %array[%n, %n] strides(%n, %n) within(%n, %n)
      scale(%sign : f64) paired(%paired) : 1 x !sums -> 16 x 8 of f32
  return
}
