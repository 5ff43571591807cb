module attributes {simt.stage = "nvvm"} {
  llvm.func @k(%p: !llvm.ptr, %i: i64, %z: f80) attributes {nvvm.kernel, simt.entry = {name = "k", signature = "void()"}} {
    llvm.return
  }
}
// refused: uses 'f80'
