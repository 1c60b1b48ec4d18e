// The Jacobi method, whoever holds the data. A matrix is a 2-D tensor, and a
// 1-D tensor holds a scalar for each of its columns. Inside a region a 1-D
// tensor is one column; once distributed, a thread's part of it is a vector,
// with the real and imaginary parts of a complex one as two rows.
//
// A distribution may update a matrix in place, so no op uses a matrix after
// another has rotated or scaled it. It may also add zero columns to all the
// matrices alike.

def Gems_LoadOp : Gems_Op<"load"> {
  let summary = "Reads a matrix, widening half types to f32";
  let arguments = (ins Arg<MemRefRankOf<[AnyType], [2]>, "", [MemRead]>:$source);
  let results = (outs Gems_Matrix:$matrix);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($matrix)";
}

def Gems_IdentityOp : Gems_Op<"identity", [Pure, SameOperandsAndResultType]> {
  let summary = "The identity matrix with as many columns as the operand";
  let arguments = (ins Gems_Matrix:$like);
  let results = (outs Gems_Matrix:$matrix);
  let assemblyFormat = "$like attr-dict `:` type($like)";
}

def Gems_StoreOp : Gems_Op<"store", [AttrSizedOperandSegments]> {
  let summary = "Writes a matrix, a scalar for each column, or one scalar";
  let description = [{
    Column j goes to place `order`[j]. With `rank`, the places from `rank` to the
    destination's last get an orthonormal completion of those before. Unless
    `valid`, every element is NaN.
  }];
  let arguments = (ins
    AnyType:$value, Arg<AnyMemRef, "", [MemWrite]>:$destination,
    Optional<1DTensorOf<[I32]>>:$order, Optional<I32>:$rank,
    Optional<I1>:$conjugate, Optional<I1>:$valid);
  let assemblyFormat = [{
    $value `,` $destination (`order` `(` $order^ `:` type($order) `)`)?
    (`rank` `(` $rank^ `)`)? (`conjugate` `(` $conjugate^ `)`)?
    (`valid` `(` $valid^ `)`)? attr-dict `:` type($value) `,` type($destination)
  }];
  let hasVerifier = 1;
}

class Gems_ColumnsOp<string mnemonic> : Gems_Op<mnemonic, [Pure]> {
  let arguments = (ins Variadic<TensorRankOf<[AnyType], [1, 2]>>:$inputs);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `(` $inputs `:` type($inputs) `)` `->` type($results)
    attr-dict-with-keyword $region
  }];
  let hasRegionVerifier = 1;
}

def Gems_EachColumnOp : Gems_ColumnsOp<"each_column"> {
  let summary = "Runs a region on every column";
  let description = [{
    The region gets the column of each input and yields that of each tensor
    result. A scalar result is the largest of the values yielded for it.
  }];
}

def Gems_SweepOp : Gems_ColumnsOp<"sweep"> {
  let summary = "Runs a region once on every pair of columns";
  let description = [{
    The region gets an i1, then two columns of each input, and yields their new
    values. If the i1 is set it yields each two the other way round, which is
    how a distribution reorders columns at no cost. Disjoint pairs may run at
    once, and the results hold the columns in any one order. Further, scalar
    results are the largest of the values yielded for them.
  }];
}

def Gems_MagnitudeOp : Gems_Op<"magnitude", [Pure]> {
  let summary = "The largest absolute real or imaginary part in a column, or NaN";
  let arguments = (ins Gems_Column:$column);
  let results = (outs AnyFloat:$result);
  let assemblyFormat = "$column attr-dict `:` type($column) `->` type($result)";
}

def Gems_PairGramOp : Gems_Op<"pair_gram", [Pure, AllTypesMatch<["p", "q"]>]> {
  let summary = "The inner product pᴴq, or its real part if the result is real";
  let arguments = (ins Gems_Column:$p, Gems_Column:$q);
  let results = (outs Gems_Number:$result);
  let assemblyFormat = "$p `,` $q attr-dict `:` type($p) `->` type($result)";
}

def Gems_ScaleOp : Gems_Op<"scale", [Pure, AllTypesMatch<["column", "result"]>]> {
  let summary = "Multiplies a column by a real number";
  let arguments = (ins Gems_Column:$column, AnyFloat:$factor);
  let results = (outs Gems_Column:$result);
  let assemblyFormat =
      "$column `,` $factor attr-dict `:` type($column) `,` type($factor)";
}

def Gems_JacobiRotationOp : Gems_Op<"jacobi_rotation", [
    Pure, AllTypesMatch<["alpha", "beta", "c", "shift"]>,
    AllTypesMatch<["gamma", "s"]>]> {
  let summary = "The rotation that makes two columns orthogonal";
  let description = [{
    From α = pᴴp, β = qᴴq and γ = pᴴq, gives the rotation of least angle, or
    none unless `enable`. It moves `shift` from α to β. With `exchange`, the
    rotation also makes the two columns change places, up to their phases.
    `sineSquared` is that of the rotation of least angle either way.
  }];
  let arguments = (ins AnyFloat:$alpha, AnyFloat:$beta, Gems_Number:$gamma,
                       I1:$enable, I1:$exchange);
  let results = (outs AnyFloat:$c, Gems_Number:$s, AnyFloat:$shift,
                      AnyFloat:$sineSquared);
  let assemblyFormat = [{
    $alpha `,` $beta `,` $gamma `enable` `(` $enable `)`
    `exchange` `(` $exchange `)` attr-dict `:` type($alpha) `,` type($gamma)
    `,` type($sineSquared)
  }];
}

def Gems_RotateOp : Gems_Op<"rotate", [
    Pure, AllTypesMatch<["p", "q", "newP", "newQ"]>]> {
  let summary = "Gives c·p − s̄·q and s·p + c·q";
  let arguments = (ins Gems_Column:$p, Gems_Column:$q, AnyFloat:$c,
                       Gems_Number:$s);
  let results = (outs Gems_Column:$newP, Gems_Column:$newQ);
  let assemblyFormat = [{
    $p `,` $q `by` $c `,` $s attr-dict `:` type($p) `,` type($c) `,` type($s)
  }];
}

def Gems_SortOrderOp : Gems_Op<"sort_order", [Pure]> {
  let summary = "Each column's place when the keys, none of them NaN, descend";
  let arguments = (ins 1DTensorOf<[AnyFloat]>:$keys);
  let results = (outs 1DTensorOf<[I32]>:$order);
  let assemblyFormat = "$keys attr-dict `:` type($keys) `->` type($order)";
}

def Gems_AgreeOp : Gems_Op<"agree", [Pure]> {
  let summary = "Whether this matrix, or one that runs in step with it, goes on";
  let description = [{
    Matrices that share a warp must leave a loop together.
  }];
  let arguments = (ins I1:$wish);
  let results = (outs I1:$result);
  let assemblyFormat = "$wish attr-dict";
}

def Gems_RsqrtOp : Gems_Op<"rsqrt", [Pure, SameOperandsAndResultType]> {
  let summary = "The hardware's estimate of 1/√x, for a normal x";
  let description = [{
    The relative error is below 2⁻²² in f32 and 2⁻²⁰ in f64.
  }];
  let arguments = (ins AnyTypeOf<[F32, F64]>:$x);
  let results = (outs AnyTypeOf<[F32, F64]>:$result);
  let assemblyFormat = "$x attr-dict `:` type($x)";
}
