// Functions and loops of the simt dialect. Simt.td includes this.

class Simt_FunctionOp<string mnemonic> : Simt_Op<mnemonic, [FunctionOpInterface, IsolatedFromAbove]> {
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<DictArrayAttr>:$arg_attrs, OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<::mlir::Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ::llvm::ArrayRef<::mlir::Type> getResultTypes() { return getFunctionType().getResults(); }
    ::mlir::Region *getCallableRegion() { return &getBody(); }
  }];
}

def Simt_KernelOp : Simt_FunctionOp<"kernel"> {
  let summary = "A function that the host launches";
  let description = [{
    Its `simt.entry` attribute holds its signature and options, the facts that it assumes, and its launch rule.
  }];
  let hasVerifier = 1;
}

def Simt_FuncOp : Simt_FunctionOp<"func"> {
  let summary = "A device function, at one set of argument types";
}

def Simt_ReturnOp : Simt_Op<"return", [Pure, Terminator, ReturnLike, ParentOneOf<["KernelOp", "FuncOp"]>]> {
  let summary = "The end of a function";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
  let hasVerifier = 1;
}

def Simt_CallOp : Simt_Op<"call", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "A call of a device function: `simt.call @square(%x) : (f32) -> f32`";
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<AnyType>:$arguments);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = "$callee `(` $arguments `)` attr-dict `:` functional-type($arguments, $results)";
}

def Simt_ForOp : Simt_Op<"for", [RecursiveMemoryEffects, AllTypesMatch<["start", "stop", "step"]>]> {
  let summary = "A loop over Python's `range`";
  let description = [{
    Unlike `scf.for`, it counts in a signed or unsigned type, in either direction, and can stop early. A step of 0
    runs nothing, and the counter never wraps. The body takes the counter, then the carried values.

    ```mlir
    %sum = simt.for %zero to %n step %one : si64 carry(%start : f32) -> f32 {
    ^bb0(%i: si64, %total: f32):
      ...
      simt.next %more : f32
    }
    ```
  }];
  let arguments = (ins Whole:$start, Whole:$stop, Whole:$step, Variadic<AnyType>:$carried);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $start `to` $stop `step` $step `:` type($start) (`carry` `(` $carried^ `:` type($carried) `)`)?
    (`->` type($results)^)? $body attr-dict
  }];
  let hasRegionVerifier = 1;
}

def Simt_NextOp : Simt_Op<"next", [Pure, Terminator, HasParent<"ForOp">]> {
  let summary = "The end of one pass of a `simt.for`";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Simt_NextUnlessOp : Simt_Op<"next_unless", [Pure, Terminator, HasParent<"ForOp">]> {
  let summary = "The end of one pass of a `simt.for`, and of the loop if `stop` holds: Python's `break`";
  let arguments = (ins I1:$stop, Variadic<AnyType>:$values);
  let assemblyFormat = "$stop attr-dict (`,` $values^ `:` type($values))?";
}
