// RUN: gems-opt %s --split-input-file --verify-diagnostics --gems-share-products \
// RUN:   | FileCheck %s

!a = memref<?x?x?x?xf32, strided<[?, ?, ?, ?], offset: ?>>
!wide = memref<?x?x?x?xf64, strided<[?, ?, ?, ?], offset: ?>>

// The flag becomes an argument. A product that has no like stays where it is.
// CHECK-LABEL: @shared
// CHECK: gems.routine 0 {
// CHECK-NEXT: ^bb0(%[[FLAG:[^:]*]]: !llvm.ptr<1>
// CHECK-NEXT: gems.phase if %[[FLAG]]
// CHECK: gems.matmul
// CHECK: gems.phase {
// CHECK: %[[NULL:.*]] = llvm.inttoptr
// CHECK: gems.invoke 0(%[[NULL]],
// CHECK: gems.phase if %arg2
// CHECK: gems.invoke 0(%arg2,
// CHECK: gems.matmul {{.*}} outs(%arg1
func.func @shared(%a: !a, %wide: !wide, %flag: !llvm.ptr<1>, %n: i64, %no: i1) {
  gems.phase {
    gems.matmul ins(%a, %a : !a, !a) outs(%a : !a) last(%n, %n, %n) conjugate(%no, %no)
        negate(%no) accumulate(%no)
    gems.phase if %flag {
      gems.matmul ins(%a, %a : !a, !a) outs(%a : !a) last(%n, %n, %n) conjugate(%no, %no)
          negate(%no) accumulate(%no) lower_only(%no)
      gems.matmul ins(%a, %a : !a, !a) outs(%wide : !wide) last(%n, %n, %n)
          conjugate(%no, %no) negate(%no) accumulate(%no)
    }
  }
  return
}

// -----

func.func @no_routine(%n: i64) {
  // expected-error @+1 {{needs a routine of its number and types}}
  gems.invoke 0(%n) : i64
  return
}

// -----

func.func @reserves() {
  // expected-error @+1 {{may neither reserve workspace nor invoke a routine}}
  gems.routine 0 {
  ^bb0(%bytes: i64):
    %scratch = gems.workspace %bytes
  }
  return
}
