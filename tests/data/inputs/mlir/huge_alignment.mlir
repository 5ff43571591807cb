module attributes {simt.stage = "nvvm"} {
  llvm.func @k(%p: !llvm.ptr, %i: i64) attributes {nvvm.kernel, simt.entry = {name = "k", signature = "void()"}} {
    llvm.store %i, %p {alignment = 2147483648 : i64} : i64, !llvm.ptr
    llvm.return
  }
}
// accepted
