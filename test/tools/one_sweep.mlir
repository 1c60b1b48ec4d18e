// Stands in for a candidate of gems-tune that is fast because it stops early.
func.func @NAME_as_svdvals(%a: tensor<?x?x?xf32>, %s: tensor<?x?xf32>,
    %info: tensor<?xi32>, %tolerance: f64, %max_sweeps: i32)
    -> (tensor<?x?xf32>, tensor<?xi32>) attributes {gems.name = "svdvals"} {
  %one = arith.constant 1 : i32
  %r:2 = gems.svd ins(%a : tensor<?x?x?xf32>)
      outs(%s, %info : tensor<?x?xf32>, tensor<?xi32>) limits(%tolerance, %one)
      {shape_class = #gems.shape_class<rows = 3, columns = 3>}
      -> tensor<?x?xf32>, tensor<?xi32>
  return %r#0, %r#1 : tensor<?x?xf32>, tensor<?xi32>
}
