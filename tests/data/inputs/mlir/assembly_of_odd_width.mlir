module attributes {simt.stage = "nvvm"} {
  llvm.func @k(%p: !llvm.ptr, %i: i64) attributes {nvvm.kernel, simt.entry = {name = "k", signature = "void()"}} {
    %v = llvm.inline_asm has_side_effects "mov.b32 $0, 0;", "=r" : () -> i7
    llvm.return
  }
}
// refused: uses 'i7'
