// C += A · B for batches of any size, on the tensor cores.
!matrices = memref<?x?x?xf64, strided<[?, ?, ?], offset: ?>>

func.func @matmul(%a: !matrices, %b: !matrices, %c: !matrices) {
  linalg.batch_matmul ins(%a, %b : !matrices, !matrices) outs(%c : !matrices)
  return
}
