module {
  simt.func @f() attributes {simt.entry = {name = "f", signature = "void()"}} {
    simt.return
  }
}
// refused: a `simt.func` cannot have a kernel's `simt.entry`
