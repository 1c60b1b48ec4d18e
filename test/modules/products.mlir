// The options of gems.matmul that only the SVD's stages set.
!doubles = memref<?x?x?x?xf64, strided<[?, ?, ?, ?], offset: ?>>

func.func @lower(%a: !doubles, %b: !doubles, %c: !doubles {gems.written},
                 %side: i64, %depth: i64) {
  %no = arith.constant false
  %yes = arith.constant true
  gems.matmul ins(%a, %b : !doubles, !doubles) outs(%c : !doubles)
      last(%side, %side, %depth) conjugate(%no, %no) negate(%no) accumulate(%yes)
      lower_only(%yes) {most_tile = 32 : i32}
  return
}

// Split products of any views, with small tiles into %c and large ones into %d. A
// view is an offset and the last three strides.
!real = memref<?xf32>
!realGrid = memref<?x?x?x?xf32, strided<[?, ?, ?, ?], offset: ?>>
func.func @real(%a: !real, %b: !real,
    %c: !real {gems.written}, %d: !real {gems.written},
    %a0: i64, %a2: i64, %a3: i64, %a4: i64, %b0: i64, %b2: i64, %b3: i64, %b4: i64,
    %c0: i64, %c2: i64, %c3: i64, %c4: i64, %outer: i64, %inner: i64,
    %m: i64, %n: i64, %k: i64, %rows: i64, %columns: i64, %depth: i64,
    %conjugateA: i1, %conjugateB: i1, %negate: i1, %accumulate: i1) {
  %a1 = arith.muli %a2, %inner : i64
  %b1 = arith.muli %b2, %inner : i64
  %c1 = arith.muli %c2, %inner : i64
  %as = gems.view %a + %a0 sizes(%outer, %inner, %m, %k)
      strides(%a1, %a2, %a3, %a4) : !real -> !realGrid
  %bs = gems.view %b + %b0 sizes(%outer, %inner, %k, %n)
      strides(%b1, %b2, %b3, %b4) : !real -> !realGrid
  %cs = gems.view %c + %c0 sizes(%outer, %inner, %m, %n)
      strides(%c1, %c2, %c3, %c4) : !real -> !realGrid
  %ds = gems.view %d + %c0 sizes(%outer, %inner, %m, %n)
      strides(%c1, %c2, %c3, %c4) : !real -> !realGrid
  gems.matmul ins(%as, %bs : !realGrid, !realGrid) outs(%cs : !realGrid)
      last(%rows, %columns, %depth) conjugate(%conjugateA, %conjugateB) negate(%negate)
      accumulate(%accumulate) {split, least_tile = 64 : i32, most_tile = 64 : i32}
  gems.matmul ins(%as, %bs : !realGrid, !realGrid) outs(%ds : !realGrid)
      last(%rows, %columns, %depth) conjugate(%conjugateA, %conjugateB) negate(%negate)
      accumulate(%accumulate) {split, least_tile = 128 : i32, most_tile = 128 : i32}
  return
}

!complex = memref<?xcomplex<f32>>
!complexGrid = memref<?x?x?x?xcomplex<f32>, strided<[?, ?, ?, ?], offset: ?>>
func.func @complex(%a: !complex, %b: !complex,
    %c: !complex {gems.written}, %d: !complex {gems.written},
    %a0: i64, %a2: i64, %a3: i64, %a4: i64, %b0: i64, %b2: i64, %b3: i64, %b4: i64,
    %c0: i64, %c2: i64, %c3: i64, %c4: i64, %outer: i64, %inner: i64,
    %m: i64, %n: i64, %k: i64, %rows: i64, %columns: i64, %depth: i64,
    %conjugateA: i1, %conjugateB: i1, %negate: i1, %accumulate: i1) {
  %a1 = arith.muli %a2, %inner : i64
  %b1 = arith.muli %b2, %inner : i64
  %c1 = arith.muli %c2, %inner : i64
  %as = gems.view %a + %a0 sizes(%outer, %inner, %m, %k)
      strides(%a1, %a2, %a3, %a4) : !complex -> !complexGrid
  %bs = gems.view %b + %b0 sizes(%outer, %inner, %k, %n)
      strides(%b1, %b2, %b3, %b4) : !complex -> !complexGrid
  %cs = gems.view %c + %c0 sizes(%outer, %inner, %m, %n)
      strides(%c1, %c2, %c3, %c4) : !complex -> !complexGrid
  %ds = gems.view %d + %c0 sizes(%outer, %inner, %m, %n)
      strides(%c1, %c2, %c3, %c4) : !complex -> !complexGrid
  gems.matmul ins(%as, %bs : !complexGrid, !complexGrid) outs(%cs : !complexGrid)
      last(%rows, %columns, %depth) conjugate(%conjugateA, %conjugateB) negate(%negate)
      accumulate(%accumulate) {split, least_tile = 64 : i32, most_tile = 64 : i32}
  gems.matmul ins(%as, %bs : !complexGrid, !complexGrid) outs(%ds : !complexGrid)
      last(%rows, %columns, %depth) conjugate(%conjugateA, %conjugateB) negate(%negate)
      accumulate(%accumulate) {split, least_tile = 128 : i32, most_tile = 128 : i32}
  return
}
