// The generalised ufunc of the array dialect. Array.td includes this.

def Array_ApplyOp : Array_Op<"apply", [IsolatedFromAbove]> {
  let summary = "A body that works on the last axes of arrays, once for each index of the others";
  let description = [{
    `cores` names the last axes of each operand, and then of each result, by numbers: axes with one number have one
    extent. The other axes are aligned at the right and broadcast. The last `targets` operands are arguments that take the
    place of results: they have every axis in full, and overlap no other operand.

    The body takes a view of the core of each, and writes to those of targets and results. For an empty core it takes a view
    of one element, or an input's value.

    ```mlir
    %means = array.apply %x [[0], []] targets 0 : (!array.dense<f32, 2>) -> !array.dense<f32, 1> {
    ^bb0(%row: !simt.array<f32, 1>, %out: !simt.array<f32, 1>):
      simt.call @mean(%row, %out) : (!simt.array<f32, 1>, !simt.array<f32, 1>) -> ()
      array.yield
    }
    ```
  }];
  let arguments = (ins Variadic<AnyTypeOf<[Array_Dense, Scalar]>>:$inputs,
                       TypedArrayAttrBase<I64ArrayAttr, "lists of axes">:$cores, I64Attr:$targets);
  let results = (outs Variadic<Array_Dense>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$inputs $cores `targets` $targets attr-dict `:` functional-type($inputs, $results) $body";
  let hasRegionVerifier = 1;
}
