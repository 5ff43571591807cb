module attributes {simt.map = affine_map<(d) -> (------d)>} {
}
// refused: does not read `affine_map`
