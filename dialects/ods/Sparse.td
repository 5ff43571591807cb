// The ops that work on the stored entries of sparse matrices. Fusion makes them, and each stands apart from its passes.

def Array_EntriesOp : Array_Op<"entries", [RecursiveMemoryEffects, HasParent<"FuncOp">]> {
  let summary = "Maps and aggregates in one pass over the entries that a sparse matrix stores";
  let description = [{
    Each yielded map, and the input of each yielded aggregate, has a list in `axes`: its axis along the pattern's rows,
    then that along its columns. A map gives a sparse matrix with that pattern. An aggregate is over one or both of
    those axes, along which the cells that are not stored must be equal; its input may have one more axis.
    A map inside with the attribute `keeps_zeros` is 0 where none of its sparse operands stores a cell.

    ```mlir
    %sums = array.entries %x [[0, 1]] : !array.csr<f32, si32> -> !array.dense<f32, 1> {
      %0 = array.reduce sum %x [1] : !array.csr<f32, si32> -> !array.dense<f32, 1>
      array.yield %0 : !array.dense<f32, 1>
    }
    ```
  }];
  let arguments = (ins Array_Csr:$pattern, TypedArrayAttrBase<I64ArrayAttr, "lists of axes">:$axes);
  let results = (outs Variadic<Array_Made>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$pattern $axes attr-dict `:` qualified(type($pattern)) `->` type($results) $body";
  let hasRegionVerifier = 1;
}

def Array_ExpandOp : Array_Op<"expand", [Pure, HasParent<"FuncOp">]> {
  let summary = "A sparse matrix as a dense one; with `mask`, whether it stores each cell";
  let arguments = (ins Array_Csr:$input, UnitAttr:$mask);
  let results = (outs Array_Dense:$result);
  let assemblyFormat = "$input attr-dict `:` functional-type($input, $result)";
  let hasVerifier = 1;
}

def Array_AbsentOp : Array_Op<"absent", [Pure, HasParent<"FuncOp">]> {
  let summary = "For each entry of `second`, 1 if `first` does not store that cell, and otherwise 0";
  let description = "Any number of elements of no meaning may follow.";
  let arguments = (ins Array_Csr:$first, Array_Csr:$second);
  let results = (outs Array_Dense:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, $result)";
  let hasVerifier = 1;
}

def Array_UnionOp : Array_Op<"union", [Pure, HasParent<"FuncOp">]> {
  let summary = "A matrix that is true where either of two stores a cell";
  let description = "`counts` is the running sum of their `array.absent`.";
  let arguments = (ins Array_Csr:$first, Array_Csr:$second, Array_Dense:$counts);
  let results = (outs Array_Csr:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, $result)";
  let hasVerifier = 1;
}
