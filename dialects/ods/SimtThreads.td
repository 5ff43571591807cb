// How the threads of the simt dialect wait for each other, exchange values and end. Simt.td includes this.
// None of these ops is pure: moving, copying or merging one would change who takes part.

def Simt_BarrierKind : Keywords<"BarrierKind", "::kdrv::simt", ["sync", "count", "and", "or"]>;
def Simt_ShuffleKind : Keywords<"ShuffleKind", "::kdrv::simt", ["index", "up", "down", "xor"]>;
def Simt_VoteKind : Keywords<"VoteKind", "::kdrv::simt", ["all", "any", "eq", "ballot"]>;
def Simt_MatchKind : Keywords<"MatchKind", "::kdrv::simt", ["any", "all"]>;
def Simt_Scope : Keywords<"Scope", "::kdrv::simt", ["block", "device", "system"]>;

def Simt_Word : AnyTypeOf<[SI32, UI32, F32, SI64, UI64, F64], "a number of 32 or 64 bits">;

def Simt_BarrierOp : Simt_Op<"barrier"> {
  let summary = "Waits for every thread of the block that has not ended";
  let description = [{
    `count`, `and` and `or` also combine a predicate over those threads.

    ```mlir
    simt.barrier sync
    %n = simt.barrier count(%found) : si32
    ```
  }];
  let arguments = (ins Simt_BarrierKind:$kind, Optional<I1>:$predicate);
  let results = (outs Optional<SI32>:$result);
  let assemblyFormat = "$kind (`(` $predicate^ `)` `:` type($result))? attr-dict";
  let hasVerifier = 1;
}

def Simt_SyncGridOp : Simt_Op<"sync_grid"> {
  let summary = "Waits for every thread of the grid, which must be launched cooperatively";
  let assemblyFormat = "attr-dict";
}

def Simt_SyncWarpOp : Simt_Op<"sync_warp"> {
  let summary = "Waits for the lanes of `mask`";
  let arguments = (ins UI32:$mask);
  let assemblyFormat = "$mask attr-dict";
}

def Simt_ShuffleOp : Simt_Op<"shuffle", [AllTypesMatch<["value", "result"]>]> {
  let summary = "Another lane's value, or the caller's own if that lane would lie outside the warp";
  let arguments = (ins Simt_ShuffleKind:$kind, UI32:$mask, Simt_Word:$value, UI32:$lane);
  let results = (outs Simt_Word:$result);
  let assemblyFormat = "$kind $mask `,` $value `,` $lane attr-dict `:` type($result)";
}

def Simt_VoteOp : Simt_Op<"vote"> {
  let summary = "A predicate over the lanes of `mask`: 0 or 1, or for `ballot` a bit for each lane";
  let arguments = (ins Simt_VoteKind:$kind, UI32:$mask, I1:$predicate);
  let results = (outs UI32:$result);
  let assemblyFormat = "$kind $mask `,` $predicate attr-dict";
}

def Simt_MatchOp : Simt_Op<"match"> {
  let summary = "The lanes of `mask` whose value has the caller's bits; for `all`, 0 unless that is all of them";
  let arguments = (ins Simt_MatchKind:$kind, UI32:$mask, Simt_Word:$value);
  let results = (outs UI32:$result);
  let assemblyFormat = "$kind $mask `,` $value attr-dict `:` type($value)";
}

def Simt_ActiveMaskOp : Simt_Op<"active_mask"> {
  let summary = "The lanes that happen to run this op together";
  let results = (outs UI32:$result);
  let assemblyFormat = "attr-dict";
}

def Simt_LaneOp : Simt_Op<"lane", [Pure]> {
  let summary = "The thread's place in its warp";
  let results = (outs SI32:$result);
  let assemblyFormat = "attr-dict";
}

def Simt_FenceOp : Simt_Op<"fence"> {
  let summary = "Orders the thread's accesses, as the threads of the scope see them";
  let arguments = (ins Simt_Scope:$kind);
  let assemblyFormat = "$kind attr-dict";
}

def Simt_SleepOp : Simt_Op<"sleep"> {
  let summary = "Gives way to other threads for about this many nanoseconds";
  let arguments = (ins UI32:$nanoseconds);
  let assemblyFormat = "$nanoseconds attr-dict";
}

def Simt_ExitOp : Simt_Op<"exit"> {
  let summary = "Ends the thread, so that no other waits for it";
  let description = [{
    `redundant` marks a kernel's `return`, after which the thread would do nothing anyway. It is dropped unless other
    threads may yet wait for this one.
  }];
  let arguments = (ins UnitAttr:$redundant);
  let assemblyFormat = "(`redundant` $redundant^)? attr-dict";
}

def Simt_FailOp : Simt_Op<"fail"> {
  let summary = "Ends the thread, and has the launch raise: `simt.fail \"ValueError\" \"no root\"`";
  let arguments = (ins StrAttr:$exception, StrAttr:$message);
  let assemblyFormat = "$exception $message attr-dict";
}

def Simt_PrintOp : Simt_Op<"print"> {
  let summary = "C's `printf`, with `%lld`, `%llu`, `%f`, and `%s` for a boolean";
  let arguments = (ins StrAttr:$format, Variadic<AnyTypeOf<[I1, SI64, UI64, F64]>>:$values);
  let assemblyFormat = "$format (`(` $values^ `:` type($values) `)`)? attr-dict";
  let hasVerifier = 1;
}

def Simt_ForeignOp : Simt_Op<"foreign"> {
  let summary = "A call of a function that is linked in later";
  let description = [{
    An array is passed as its address. In Numba's convention the function takes a pointer to its result first, and
    returns a status; `c_abi` asks for C's.
  }];
  let arguments = (ins StrAttr:$callee, Variadic<AnyTypeOf<[Scalar, Simt_Array]>>:$arguments, UnitAttr:$c_abi);
  let results = (outs Optional<Scalar>:$result);
  let assemblyFormat = "(`c_abi` $c_abi^)? $callee `(` $arguments `)` attr-dict `:` functional-type($arguments, results)";
}
