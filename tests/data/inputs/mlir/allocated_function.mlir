module attributes {simt.stage = "nvvm"} {
  llvm.func @k(%p: !llvm.ptr, %i: i64) attributes {nvvm.kernel, simt.entry = {name = "k", signature = "void()"}} {
    %v = llvm.alloca %i x !llvm.func<void ()> : (i64) -> !llvm.ptr
    llvm.return
  }
}
// refused: uses '!llvm.func<void ()>'
