//! One tiny case for each rule of the dialects' verifiers.

use kdrv_dialects::{Context, Module};

const PARAMETERS: &str =
    "%a: !simt.array<f32, 1>, %x: f32, %d: f64, %i: si64, %n: si32, %z: !num.complex<f32>, %s: i32";

#[track_caller]
fn refuses(text: &str, message: &str) {
    let context = Context::new();
    let Err(diagnostic) = Module::parse(&context, "case.mlir", text) else { panic!("accepted: {text}") };
    assert!(diagnostic.message.contains(message), "{}", diagnostic.message);
}

/// Each row is a test: a function's body, or a whole module, and the words that must refuse it.
macro_rules! rules {
    ($($name:ident: $place:ident $text:literal => $message:literal,)*) => {
        $(
            #[test]
            fn $name() {
                refuses(&$place($text), $message);
            }
        )*
    };
}

fn body(ops: &str) -> String {
    format!("simt.func @f({PARAMETERS}) {{\n{ops}\nsimt.return\n}}")
}

/// In a function of the matrix `%m` and the vector `%v`.
fn array(ops: &str) -> String {
    let text = format!("array.func @f(%m: M, %v: V) {{\n{ops}\narray.yield\n}}");
    text.replace('M', "!array.dense<f32, 2>").replace('V', "!array.dense<f32, 1>")
}

fn module(text: &str) -> String {
    text.into()
}

rules! {
    complex_parts_are_floats: module "simt.func @f(%z: !num.complex<si32>) { simt.return }" => "f32 or f64",
    array_elements_are_scalars: module "simt.func @f(%a: !simt.array<i32, 1>) { simt.return }" => "elements are scalars",
    array_rank_is_bounded: module "simt.func @f(%a: !simt.array<f32, 65>) { simt.return }" => "at most 64 axes",
    kernel_returns_nothing: module "simt.kernel @k(%x: f32) -> f32 { simt.return %x : f32 }" => "cannot return a value",
    kernel_takes_scalars_and_arrays: module "simt.kernel @k(%x: index) { simt.return }" => "takes scalars and arrays",
    return_matches_function: module "simt.func @f() -> f32 { simt.return }" => "result types",
    next_is_in_a_loop: module "simt.func @f() { simt.next }" => "expects parent op",

    constant_is_a_number: body r#"%0 = num.constant "one" : f32"# => "an integer or a float",
    integers_have_a_sign: body "%0 = num.add %s, %s : i32" => "must be a number with a sign",
    bit_operators_take_no_floats: body "%0 = num.and %x, %x : f32" => "must be a boolean or a signed",
    division_is_inexact: body "%0 = num.div %i, %i : si64" => "must be a float or a complex",
    math_has_its_arity: body "%0 = num.math atan2(%x) : f32" => "takes 2 argument",
    comparison_has_one_type: body "%0 = num.cmp lt %i, %n : si64, si32" => "operands of one type",
    complex_numbers_have_no_order: body "%0 = num.cmp lt %z, %z : !num.complex<f32>, !num.complex<f32>" => "cannot order",
    bitcast_keeps_the_width: body "%0 = num.bitcast %x : f32 to si64" => "cannot change the width",

    call_names_a_function: body "simt.call @absent() : () -> ()" => "not a simt.func",
    call_matches_its_callee: body "simt.call @f(%x) : (f32) -> ()" => "does not match the type",
    index_has_its_width: body "%0 = simt.index global x : si32" => "is an si64",
    extent_names_an_axis: body "%0 = simt.extent %a[1] : !simt.array<f32, 1>" => "names axis 1",
    stride_names_an_axis: body "%0 = simt.stride %a[2] : !simt.array<f32, 1>" => "names axis 2",
    load_indexes_every_axis: body "%0 = simt.load %a[%i, %i] : !simt.array<f32, 1>" => "has 2 indices",
    store_indexes_every_axis: body "simt.store %x, %a[] : !simt.array<f32, 1>" => "has 0 indices",
    wide_load_gives_elements: body "%0:2 = simt.load_wide %a[%i] : !simt.array<f32, 1> -> f64, f64" => "not the array's",
    wide_load_is_a_power_of_two: body "%0:3 = simt.load_wide %a[%i] : !simt.array<f32, 1> -> f32, f32, f32" => "16 bytes",
    wide_store_is_wide: body "simt.store_wide (%x), %a[%i] : !simt.array<f32, 1>, f32" => "several elements",

    loop_gives_what_it_carries: body "simt.for %i to %i step %i : si64 carry(%x : f32) { ^bb0(%c: si64): simt.next }"
        => "types that it carries",
    loop_body_takes_the_counter: body "simt.for %i to %i step %i : si64 { ^bb0(%c: si32): simt.next }"
        => "takes the counter",
    loop_body_passes_its_values: body "simt.for %i to %i step %i : si64 { ^bb0(%c: si64): simt.next %x : f32 }"
        => "passes the carried values",
    libdevice_outputs_are_results: body r#"num.libdevice "sincosf"(%x) outputs 2 : (f32) -> ()"# => "a result for each output",
    alloc_has_every_extent: body "simt.alloc local [2] align 4 : !simt.array<f32, 2>" => "an extent for each axis",
    alloc_is_bounded: body "simt.alloc local [65536, 65536] align 4 : !simt.array<f32, 2>" => "less than 2 GiB",
    alloc_alignment_is_a_power_of_two: body "simt.alloc local [2] align 12 : !simt.array<f32, 1>" => "power of two",
    constant_array_has_its_bytes: body "simt.alloc constant [2] align 4 : !simt.array<f32, 1>" => "8 bytes of data",
    shared_array_has_an_id: body "simt.alloc shared [2] align 4 : !simt.array<f32, 1>" => "needs an id",
    view_has_a_layout: body "simt.view %a at %i [%i] : !simt.array<f32, 1> to !simt.array<f32, 1>" => "an extent and a stride",
    checked_axis_exists: body "simt.check_index %i in %a[1] : !simt.array<f32, 1>" => "names axis 1",
    cas_takes_two_values: body "simt.atomic cas %a[%i] (%x : f32) : !simt.array<f32, 1>" => "two for cas",
    bit_atomics_need_integers: body "simt.atomic xor %a[%i] (%x : f32) : !simt.array<f32, 1>" => "needs integers",
    load_hint_is_for_loads: body "simt.load_hinted wt %a[%i] : !simt.array<f32, 1>" => "takes ca",
    store_hint_is_for_stores: body "simt.store_hinted ca %x, %a[%i] : !simt.array<f32, 1>" => "takes cg",
    voting_barrier_has_a_predicate: body "simt.barrier count" => "has a predicate",
    print_format_matches: body r#"simt.print "%s"(%d : f64)"# => "does not match",
    sparse_indices_are_signed: module "array.func @f(%a: !array.csr<f32, ui32>) { array.yield }" => "si32 or si64",
    array_function_gives_arrays: module "array.func @f(%x: f32) -> f32 { array.yield %x : f32 }" => "must give arrays",
    array_function_holds_no_scalar_op: array "%c = num.constant 1 : si64" => "cannot hold",
    map_places_each_operand: array "%r = array.map %v [] : (V) -> V { ^bb0(%a: f32): array.yield %a : f32 }" => "for each operand",
    map_axes_differ: array "%r = array.map %m [[0, 0]] : (M) -> V { ^bb0(%a: f32): array.yield %a : f32 }" => "its own axis",
    map_body_takes_cells: array "%r = array.map %v [[0]] : (V) -> V { ^bb0(%a: f64): array.yield }" => "does not take",
    reduced_axes_ascend: array "%r = array.reduce sum %m [1, 0] : M -> V" => "ascending",
    reduction_drops_its_axes: array "%r = array.reduce sum %m [0] : M -> M" => "wrong result type",
    custom_reduction_has_a_body: array "%r = array.reduce custom %m [0] : M -> V" => "has a body if",
    scan_has_one_axis: array "%r = array.scan sum %m [0, 1] : M" => "one axis",
    scan_gives_values: array "%r = array.scan argmax %v [0] : V" => "running argmax",
    extent_axis_exists: array "%r = array.extent %v 1 : V" => "lacks",
    flatten_gives_a_vector: array "%r = array.flatten %m : M -> M" => "along one axis",
    assignment_is_to_an_argument: array "%r = array.flatten %m : M -> V array.assign %v to %r : V" => "only to an argument",
}
