// Arrays of the simt dialect, and accesses to them. Simt.td includes this.

class Simt_ElementOf<string value> : TypesMatchWith<
    value # " is an element of the array", "array", value, "::kdrv::simt::elementOf($_self)">;

class Simt_AxisOp<string mnemonic, string text> : Simt_Op<mnemonic, [Pure]> {
  let summary = text;
  let arguments = (ins Simt_Array:$array, I32Attr:$axis);
  let results = (outs SI64:$result);
  let assemblyFormat = "$array `[` $axis `]` attr-dict `:` qualified(type($array))";
  let hasVerifier = 1;
}

def Simt_ExtentOp : Simt_AxisOp<"extent", "`array.shape[axis]`">;
def Simt_StrideOp : Simt_AxisOp<"stride", "`array.strides[axis]`, in bytes">;

def Simt_WrapIndexOp : Simt_Op<"wrap_index", [Pure]> {
  let summary = "Python's negative index: `index + extent` if `index` is below 0, else `index`";
  let arguments = (ins SI64:$index, SI64:$extent);
  let results = (outs SI64:$result);
  let assemblyFormat = "$index `,` $extent attr-dict";
}

def Simt_LoadOp : Simt_Op<"load", [Simt_ElementOf<"result">]> {
  let summary = "Reads one element";
  let description = [{
    Each index lies from 0 to below its extent.

    ```mlir
    %v = simt.load %image[%row, %col] : !simt.array<f32, 2>
    ```
  }];
  let arguments = (ins Arg<Simt_Array, "", [MemRead]>:$array, Variadic<SI64>:$indices);
  let results = (outs Scalar:$result);
  let assemblyFormat = "$array `[` $indices `]` attr-dict `:` qualified(type($array))";
  let hasVerifier = 1;
}

def Simt_StoreOp : Simt_Op<"store", [Simt_ElementOf<"value">]> {
  let summary = "Writes one element: `simt.store %v, %out[%i] : !simt.array<f32, 1>`";
  let arguments = (ins Scalar:$value, Arg<Simt_Array, "", [MemWrite]>:$array, Variadic<SI64>:$indices);
  let assemblyFormat = "$value `,` $array `[` $indices `]` attr-dict `:` qualified(type($array))";
  let hasVerifier = 1;
}

def Simt_LoadWideOp : Simt_Op<"load_wide"> {
  let summary = "Reads neighbours in memory as one access";
  let description = [{
    The indices name the first element. The access is 2, 4, 8 or 16 bytes wide, and aligned to its width.

    ```mlir
    %v:2 = simt.load_wide %x[%i] : !simt.array<f64, 1> -> f64, f64
    ```
  }];
  let arguments = (ins Arg<Simt_Array, "", [MemRead]>:$array, Variadic<SI64>:$indices);
  let results = (outs Variadic<Scalar>:$values);
  let assemblyFormat = "$array `[` $indices `]` attr-dict `:` qualified(type($array)) `->` type($values)";
  let hasVerifier = 1;
}

def Simt_StoreWideOp : Simt_Op<"store_wide", [AttrSizedOperandSegments]> {
  let summary = "Writes neighbours in memory as one access, under the rules of `simt.load_wide`";
  let arguments = (ins Arg<Simt_Array, "", [MemWrite]>:$array, Variadic<SI64>:$indices, Variadic<Scalar>:$values);
  let assemblyFormat = [{
    `(` $values `)` `,` $array `[` $indices `]` attr-dict `:` qualified(type($array)) `,` type($values)
  }];
  let hasVerifier = 1;
}
