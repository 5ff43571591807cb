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

def Simt_Space : Keywords<"Space", "::kdrv::simt", ["shared", "dynamic", "local", "constant"]>;
def Simt_AtomicKind : Keywords<"AtomicKind", "::kdrv::simt", [
  "add", "sub", "and", "or", "xor", "exch", "inc", "dec", "max", "min", "nanmax", "nanmin", "cas"]>;
def Simt_CacheHint : Keywords<"CacheHint", "::kdrv::simt", ["ca", "cg", "cs", "lu", "cv", "wb", "wt"]>;

def Simt_AllocOp : Simt_Op<"alloc"> {
  let summary = "An array in C order that is not an argument";
  let description = [{
    | Space | One for each | Notes |
    |---|---|---|
    | `shared` | block and `id` | |
    | `dynamic` | block | One axis, as long as the launch's shared bytes allow. All start at one address |
    | `local` | thread and op | |
    | `constant` | module | `data` holds its bytes |

    ```mlir
    %tile = simt.alloc shared [32, 32] align 16 {id = "7:12"} : !simt.array<f32, 2>
    ```
  }];
  let arguments = (ins Simt_Space:$kind, DenseI64ArrayAttr:$shape, I64Attr:$alignment, OptionalAttr<StrAttr>:$id,
                       OptionalAttr<StrAttr>:$data);
  let results = (outs Res<Simt_Array, "", [MemAlloc]>:$result);
  let assemblyFormat = "$kind $shape `align` $alignment attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

def Simt_ViewOp : Simt_Op<"view", [Pure]> {
  let summary = "Part of an array's memory, with any element, extents and strides";
  let description = [{
    Slices, rows, transposes and the fields of records are all views. The offset and the strides are in bytes, and
    the list holds every extent and then every stride.

    ```mlir
    %row = simt.view %matrix at %offset [%columns, %stride] : !simt.array<f32, 2> to !simt.array<f32, 1>
    ```
  }];
  let arguments = (ins Simt_Array:$array, SI64:$offset, Variadic<SI64>:$layout);
  let results = (outs Simt_Array:$result);
  let assemblyFormat = [{
    $array `at` $offset `[` $layout `]` attr-dict `:` qualified(type($array)) `to` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Simt_AtomicOp : Simt_Op<"atomic", [AttrSizedOperandSegments, Simt_ElementOf<"result">]> {
  let summary = "Updates one element indivisibly, and gives its old value";
  let description = [{
    `cas` takes the expected value and the new one; the others take one value. `max` and `min` leave the element alone
    if either side is NaN, and `nanmax` and `nanmin` prefer the number.

    ```mlir
    %old = simt.atomic add %bins[%key] (%one : si32) : !simt.array<si32, 1>
    ```
  }];
  let arguments = (ins Simt_AtomicKind:$kind, Simt_Array:$array, Variadic<SI64>:$indices, Variadic<Real>:$values);
  let results = (outs Real:$result);
  let assemblyFormat = "$kind $array `[` $indices `]` `(` $values `:` type($values) `)` attr-dict `:` qualified(type($array))";
  let hasVerifier = 1;
}

def Simt_LoadHintedOp : Simt_Op<"load_hinted", [Simt_ElementOf<"result">]> {
  let summary = "A load from global memory with one of PTX's cache operators. It is never merged or dropped";
  let arguments = (ins Simt_CacheHint:$kind, Simt_Array:$array, Variadic<SI64>:$indices);
  let results = (outs Ordered:$result);
  let assemblyFormat = "$kind $array `[` $indices `]` attr-dict `:` qualified(type($array))";
  let hasVerifier = 1;
}

def Simt_StoreHintedOp : Simt_Op<"store_hinted", [Simt_ElementOf<"value">]> {
  let summary = "A store to global memory with one of PTX's cache operators";
  let arguments = (ins Simt_CacheHint:$kind, Ordered:$value, Simt_Array:$array, Variadic<SI64>:$indices);
  let assemblyFormat = "$kind $value `,` $array `[` $indices `]` attr-dict `:` qualified(type($array))";
  let hasVerifier = 1;
}

def Simt_CheckIndexOp : Simt_Op<"check_index"> {
  let summary = "Checks the index from which a view is made, wherever the indices of accesses are checked";
  let arguments = (ins Simt_Array:$array, I32Attr:$axis, SI64:$index);
  let assemblyFormat = "$index `in` $array `[` $axis `]` attr-dict `:` qualified(type($array))";
  let hasVerifier = 1;
}
