module attributes {simt.stage = "nvvm"} {
  llvm.func @k(%p: !llvm.ptr, %i: i64, %z: !llvm.struct<()>) attributes {nvvm.kernel, simt.entry = {name = "k", signature = "void()"}} {
    llvm.return
  }
}
// refused: uses '!llvm.struct<()>'
