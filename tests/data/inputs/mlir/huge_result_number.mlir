module {
  simt.func @f(%x: f32) {
    %y = num.add %x#2147483647, %x : f32
    simt.return
  }
}
// refused: no op here has a result #2147483647
