// RUN: gems-opt %s --gems-expand-stages | gems-opt | FileCheck %s

!row = memref<?x?xf32>

// A thread holds all of a tiny matrix.
// CHECK-LABEL: @tiny
// CHECK: gpu.launch
// CHECK-NOT: {{gpu.launch|gems.mma|gems.workspace|scf.for}}
!tiny = memref<?x2x2xf32>
func.func @tiny(%u: !tiny, %s: !row, %out: !tiny) {
  gems.svd_backward ins(%u, %s, %u, %u, %s, %u : !tiny, !row, !tiny, !tiny, !row, !tiny)
      outs(%out : !tiny)
  return
}

// CHECK-LABEL: @on_chip
// CHECK: gpu.launch
// CHECK: gems.mma
// CHECK-NOT: {{gpu.launch|gems.matmul|gems.workspace}}
!medium = memref<?x32x32xf32>
func.func @on_chip(%u: !medium, %s: !row, %out: !medium) {
  gems.svd_backward ins(%u, %s, %u, %u, %s, %u : !medium, !row, !medium, !medium, !row, !medium)
      outs(%out : !medium)
  return
}

// CHECK-LABEL: @large
// CHECK-NOT: gpu.launch
// CHECK-COUNT-4: gems.matmul
!large = memref<?x200x200xf32>
func.func @large(%u: !large, %s: !row, %out: !large) {
  gems.svd_backward ins(%u, %s, %u, %u, %s, %u : !large, !row, !large, !large, !row, !large)
      outs(%out : !large)
  return
}
