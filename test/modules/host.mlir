// What an entry's host code decides at each call: tiles, strategies and clusters.

!matrices = memref<?x?x?x?x?xf32>
!values = memref<?x?x?x?xf32>

// Three batch dimensions.
func.func @factors(%a: !matrices, %u: !matrices, %s: !values, %vh: !matrices,
                   %info: memref<?x?x?xi32>) {
  gems.svd ins(%a : !matrices)
      outs(%u, %s, %vh, %info : !matrices, !values, !matrices, memref<?x?x?xi32>)
      {shape_class = #gems.shape_class<rows to 6>,
       strategy = #gems.register_jacobi<scope = lanes>}
  return
}

// Two, in several kernels, and with no `info`.
func.func @values(%a: tensor<2x3x9x7xf64>) -> tensor<2x3x7xf64> {
  %s = tensor.empty() : tensor<2x3x7xf64>
  %info = tensor.empty() : tensor<2x3xi32>
  %r:2 = gems.svd ins(%a : tensor<2x3x9x7xf64>)
      outs(%s, %info : tensor<2x3x7xf64>, tensor<2x3xi32>)
      {strategy = #gems.bidiagonal<warps = 1>} -> tensor<2x3x7xf64>, tensor<2x3xi32>
  return %r#0 : tensor<2x3x7xf64>
}

!six = tensor<?x?x?x?x?x?xi64>

func.func @six(%x: !six) -> !six {
  %zero = arith.subi %x, %x : !six
  %r = gems.cumprod ins(%x : !six) outs(%zero : !six) dim(1)
      {strategy = #gems.tile_scan<warps = 1, tile_bytes = 1024, lookback = true>} -> !six
  return %r : !six
}

// Each op takes the first of its strategies that fits the call.
#svd = #gems.first_of<
    <"many" #gems.shape_class<rows to 4, batch from 5> -> #gems.register_jacobi<scope = thread>>,
    <"large" #gems.shape_class<rows from 7> -> #gems.bidiagonal<warps = 1>>,
    <"rest" #gems.shape_class<> -> #gems.streamed_jacobi<pair_scope = warp, warps = 1>>>
#scan = #gems.first_of<
    <"short" #gems.shape_class<length to 4> -> #gems.row_scan<items = 4, width = 1, warps = 1>>,
    <"rest" #gems.shape_class<> -> #gems.tile_scan<warps = 1, tile_bytes = 1024>>>

func.func @volumes(%a: tensor<?x?x?xf32>) -> tensor<?x?xf32> {
  %zero = arith.constant 0 : index
  %two = arith.constant 2 : index
  %batch = tensor.dim %a, %zero : tensor<?x?x?xf32>
  %n = tensor.dim %a, %two : tensor<?x?x?xf32>
  %s = tensor.empty(%batch, %n) : tensor<?x?xf32>
  %info = tensor.empty(%batch) : tensor<?xi32>
  %r:2 = gems.svd ins(%a : tensor<?x?x?xf32>) outs(%s, %info : tensor<?x?xf32>, tensor<?xi32>)
      {strategy = #svd} -> tensor<?x?xf32>, tensor<?xi32>
  %volumes = gems.cumprod ins(%r#0 : tensor<?x?xf32>) outs(%s : tensor<?x?xf32>) dim(1)
      {strategy = #scan} -> tensor<?x?xf32>
  return %volumes : tensor<?x?xf32>
}

// Each block of a cluster of four takes the 32 words of the next one.
func.func @rotate(%x: memref<256xi32>, %y: memref<256xi32> {gems.written}) attributes {
    gems.entry = {name = "rotate", description = "clusters", priority = 0 : i32},
    gems.target = #gems.target<architecture = 90>} {
  %from = gems.address %x : memref<256xi32>
  %to = gems.address %y : memref<256xi32>
  %one = arith.constant 1 : index
  %blocks = arith.constant 8 : index
  %threads = arith.constant 32 : index
  %bytes = arith.constant 128 : i32
  gpu.launch blocks(%block, %by, %bz) in (%gx = %blocks, %gy = %one, %gz = %one)
      threads(%thread, %ty, %tz) in (%sx = %threads, %sy = %one, %sz = %one)
      dynamic_shared_memory_size %bytes {
    %first = arith.muli %block, %threads : index
    %number = arith.addi %first, %thread : index
    %place = arith.index_cast %number : index to i32
    %lane = arith.index_cast %thread : index to i32
    %input = llvm.getelementptr %from[%place] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
    %output = llvm.getelementptr %to[%place] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
    %shared = gems.shared_memory
    %mine = llvm.getelementptr %shared[%lane] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
    %word = llvm.load %input : !llvm.ptr<1> -> i32
    llvm.store %word, %mine : i32, !llvm.ptr<3>
    gems.barrier cluster
    %rank = gpu.cluster_block_id x
    %size = gpu.cluster_dim_blocks x
    %next = arith.addi %rank, %one : index
    %around = arith.remui %next, %size : index
    %neighbour = arith.index_cast %around : index to i32
    %theirs = gems.map_shared %mine of %neighbour
    %taken = llvm.load %theirs : !llvm.ptr<7> -> i32
    llvm.store %taken, %output : i32, !llvm.ptr<1>
    gems.barrier cluster
    gpu.terminator
  } {gems.cluster = 4 : i32}
  return
}
