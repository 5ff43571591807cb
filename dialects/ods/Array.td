include "Common.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"

def Array_Dialect : Dialect {
  let name = "array";
  let cppNamespace = "::kdrv::array";
  let summary = "Whole arrays, as values";
  let description = [{
    An op makes a new array from others, and says nothing of threads or memory. A scalar counts as an array of rank 0.

    Extents are left out of the types, so that one function serves every size: they follow from the arguments, and a
    call checks that those which meet are equal or 1. Broadcasting and transposing are left out as ops, because
    `array.map` says where each operand's axes go; so is the matrix product, which is a map and a sum. Fusion thus
    has three ops to understand.
  }];
  let useDefaultTypePrinterParser = 1;
  let dependentDialects = ["::kdrv::num::NumDialect", "::kdrv::simt::SimtDialect"];
}

def Array_Dense : TypeDef<Array_Dialect, "Dense"> {
  let mnemonic = "dense";
  let summary = "a dense array";
  let description = "An element type and a rank: `!array.dense<f32, 2>`.";
  let parameters = (ins "::mlir::Type":$element, "unsigned":$rank);
  let assemblyFormat = "`<` $element `,` $rank `>`";
  let genVerifyDecl = 1;
}

def Array_Csr : TypeDef<Array_Dialect, "Csr"> {
  let mnemonic = "csr";
  let summary = "a sparse matrix";
  let description = "A matrix in compressed rows, with its element and index types: `!array.csr<f32, si32>`.";
  let parameters = (ins "::mlir::Type":$element, "::mlir::Type":$index);
  let assemblyFormat = "`<` $element `,` $index `>`";
  let genVerifyDecl = 1;
}

def Array_Made : AnyTypeOf<[Array_Dense, Array_Csr], "an array">;
def Array_Operand : AnyTypeOf<[Array_Dense, Array_Csr, Scalar], "an array or a scalar">;
def Array_Aggregate : Keywords<"Aggregate", "::kdrv::array",
                               ["sum", "prod", "min", "max", "argmin", "argmax", "deviance", "custom"]>;

class Array_Op<string mnemonic, list<Trait> traits = []> : Op<Array_Dialect, mnemonic, traits>;

def Array_FuncOp : Array_Op<"func", [FunctionOpInterface, IsolatedFromAbove]> {
  let summary = "A function of arrays that the host calls";
  let description = "Its `array.entry` attribute holds its name, the names of its parameters and its options.";
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<DictArrayAttr>:$arg_attrs, OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<::mlir::Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ::llvm::ArrayRef<::mlir::Type> getResultTypes() { return getFunctionType().getResults(); }
    ::mlir::Region *getCallableRegion() { return &getBody(); }
  }];
}

def Array_YieldOp : Array_Op<"yield", [Pure, Terminator]> {
  let summary = "What a function, a pass or the body of an op gives";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Array_MapOp : Array_Op<"map", [RecursiveMemoryEffects, IsolatedFromAbove]> {
  let summary = "A scalar function of each cell of its operands";
  let description = [{
    `axes` gives, for each axis of each operand, the axis of the result that it runs along, or -1 for one whose extent
    must be 1. An extent of 1 is repeated to match the others, except along the result's axis `exact`. An axis that no
    operand names has extent 1. With `product`, a cell that a sparse operand does not store is 0 whatever the others hold.
    With `c_order`, the result is stored in that order, and not in the one that its inputs have.

    ```mlir
    %centred = array.map %x, %mean [[0, 1], [1]] : (!array.dense<f32, 2>, !array.dense<f32, 1>) -> !array.dense<f32, 2> {
    ^bb0(%a: f32, %b: f32):
      %difference = num.sub %a, %b : f32
      array.yield %difference : f32
    }
    ```
  }];
  let arguments = (ins Variadic<Array_Operand>:$inputs, TypedArrayAttrBase<I64ArrayAttr, "lists of axes">:$axes,
                       OptionalAttr<I64Attr>:$exact, UnitAttr:$product, UnitAttr:$c_order);
  let results = (outs Array_Made:$result);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$inputs $axes attr-dict `:` functional-type($inputs, $result) $body";
  let hasRegionVerifier = 1;
}

def Array_ReduceOp : Array_Op<"reduce", [RecursiveMemoryEffects, IsolatedFromAbove]> {
  let summary = "An aggregate over some axes, which the result lacks";
  let description = [{
    On booleans, `sum` is "any" and `prod` is "all". A NaN wins `min`, `max`, `argmin` and `argmax`; the last two give
    the first such position, counted over `axes` in C order. `deviance` is the sum of squared distances from the mean.
    `custom` has a body that combines two elements, in any order and grouping. All but `sum`, `prod` and `deviance`
    need at least one element.
  }];
  let arguments = (ins Array_Aggregate:$kind, Array_Made:$input, I64ArrayAttr:$axes);
  let results = (outs Array_Dense:$result);
  let regions = (region MaxSizedRegion<1>:$body);
  let assemblyFormat = "$kind $input $axes attr-dict `:` type($input) `->` type($result) ($body^)?";
  let hasRegionVerifier = 1;
}

def Array_ScanOp : Array_Op<"scan", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "The running `sum`, `prod`, `min` or `max` along one axis";
  let arguments = (ins Array_Aggregate:$kind, Array_Dense:$input, I64ArrayAttr:$axes);
  let results = (outs Array_Dense:$result);
  let assemblyFormat = "$kind $input $axes attr-dict `:` type($input)";
  let hasVerifier = 1;
}

def Array_ExtentOp : Array_Op<"extent", [Pure]> {
  let summary = "The length of one axis";
  let arguments = (ins Array_Made:$input, I64Attr:$axis);
  let results = (outs SI64:$result);
  let assemblyFormat = "$input $axis attr-dict `:` type($input)";
  let hasVerifier = 1;
}

def Array_FlattenOp : Array_Op<"flatten", [Pure]> {
  let summary = "The elements in C order, along one axis";
  let arguments = (ins Array_Dense:$input);
  let results = (outs Array_Dense:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Array_AssignOp : Array_Op<"assign", [AllTypesMatch<["input", "target"]>]> {
  let summary = "Writes an array to an argument of the same shape: NumPy's `out=`";
  let description = [{
    The caller sees to it that no other argument overlaps the target, unless cell for cell in a function of maps alone.
  }];
  let arguments = (ins Array_Dense:$input, Array_Dense:$target);
  let assemblyFormat = "$input `to` $target attr-dict `:` type($input)";
  let hasVerifier = 1;
}

def Array_PassOp : Array_Op<"pass", [RecursiveMemoryEffects, HasParent<"FuncOp">]> {
  let summary = "Ops that fusion has put in one pass over memory";
  let description = "It reads the arrays that it names from outside, and stores those that it yields and no others.";
  let results = (outs Variadic<Array_Made>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "(`->` type($results)^)? attr-dict-with-keyword $body";
  let hasRegionVerifier = 1;
}

include "Sparse.td"

include "ArrayApply.td"
