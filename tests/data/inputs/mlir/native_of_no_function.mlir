module attributes {simt.stage = "gpu"} {
  gpu.module @kernels {
    gpu.func @k(%i: i64) kernel attributes {simt.entry = {name = "k", signature = "void(int64)"}} {
      simt.native "absent"(%i) {internal} : (i64) -> ()
      gpu.return
    }
  }
}
// refused: 'absent' does not reference a symbol
