//! `data/binop_types.tsv` holds numba-cuda 0.30's answers.

use kdrv_dialects::Module;
use kdrv_frontend::typing::{self, BinOp, Overload, Relation};
use kdrv_runtime::Scalar;

use super::{IMPORTS, module_of};

struct Row {
    op: &'static str,
    left: Scalar,
    right: Scalar,
    /// `None` where Numba refuses.
    result: Option<Scalar>,
    operands: Vec<Scalar>,
}

fn scalar(name: &str) -> Option<Scalar> {
    Scalar::ALL.into_iter().find(|ty| format!("{ty:?}").to_lowercase().replace("bool", "b1") == name)
}

fn table() -> Vec<Row> {
    let rows = include_str!("../../data/binop_types.tsv").lines().skip(1).map(|line| {
        let cells: Vec<_> = line.split('\t').collect();
        let operands = cells.get(4).into_iter().flat_map(|cell| cell.split(',')).filter_map(scalar).collect();
        let [left, right] = [cells[1], cells[2]].map(|name| scalar(name).unwrap());
        Row { op: cells[0], left, right, result: scalar(cells[3]), operands }
    });
    rows.collect()
}

fn overload(&Row { op, left, right, .. }: &Row) -> Option<Overload<2>> {
    use BinOp::*;
    let compared = |relation| typing::comparison(relation, left, right).map(|ty| ([ty; 2], Scalar::Bool));
    let (operands, result) = match op {
        "<" => compared(Relation::Lt)?,
        "==" => compared(Relation::Eq)?,
        "max" => ([left, right], typing::extremum(left, right)?),
        "unify" => ([left, right], typing::unify(left, right)),
        "math.pow" => return typing::math_pow(left, right),
        "math.atan2" => return typing::math_polar(left, right),
        _ => {
            let all = [Add, Sub, Mul, Div, FloorDiv, Mod, Pow, Shl, Shr, And];
            return typing::binary(all.into_iter().find(|known| known.symbol() == op).unwrap(), left, right);
        }
    };
    Some(Overload { operands, result })
}

/// The result type of each device function, in the order of their first calls.
fn results(module: &Module) -> Vec<String> {
    let functions = module.body().ops().into_iter().filter(|op| op.name() == "simt.func");
    let names =
        |values: Vec<kdrv_dialects::Value>| values.iter().map(|v| v.scalar().unwrap().name()).collect::<Vec<_>>();
    functions.map(|function| names(function.body().yielded()).join(", ")).collect()
}

#[test]
fn every_row_of_the_table_has_numbas_types() {
    let table = table();
    assert_eq!(table.len(), 16 * 14 * 14);
    let wrong = table.iter().filter(|row| match overload(row) {
        Some(ours) => Some(ours.result) != row.result || !(row.operands.is_empty() || row.operands == ours.operands),
        None => row.result.is_some(),
    });
    let wrong: Vec<_> =
        wrong.map(|row| format!("{} {} {}: {:?}", row.left, row.op, row.right, overload(row))).collect();
    assert!(wrong.is_empty(), "{} rows differ:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
fn compiled_code_has_the_types_of_the_table() {
    for rows in table().chunk_by(|a, b| a.op == b.op) {
        let expression = match rows[0].op {
            "unify" => "a if cuda.grid(1) else b".into(),
            op if op.starts_with('m') => format!("{op}(a, b)"),
            op => format!("a {op} b"),
        };
        let takes_complex = !matches!(rows[0].op, "**" | "max");
        let is_supported = |row: &&Row| takes_complex || !(row.left.is_complex() || row.right.is_complex());
        let rows: Vec<_> = rows.iter().filter(|row| row.result.is_some()).filter(is_supported).collect();
        let names = Scalar::ALL.map(|ty| format!("v{}", ty as usize)).join(", ");
        let calls: String =
            rows.iter().map(|row| format!("    f(v{}, v{})\n", row.left as u8, row.right as u8)).collect();
        let signature = Scalar::ALL.map(Scalar::name).join(", ");
        let python = format!(
            "{IMPORTS}def f(a, b): return {expression}\n@cuda.jit('({signature})')\ndef kernel({names}):\n{calls}"
        );
        let wanted: Vec<_> = rows.iter().map(|row| row.result.unwrap().name()).collect();
        assert_eq!(results(&module_of(&python).unwrap()), wanted, "{expression}");
    }
}

/// Checks what a function returns. Its parameters are named for their types; `x` is an array of float32.
#[track_caller]
fn check(body: &str, wanted: &str) {
    let names = "b1, i8, u8, i32, u32, i64, u64, f16, f32, f64, x";
    let signature = "(b1, int8, uint8, int32, uint32, int64, uint64, float16, float32, float64, float32[:])";
    let body = format!("    {}", body.replace('\n', "\n    "));
    let python =
        format!("{IMPORTS}def f({names}):\n{body}\n@cuda.jit('{signature}')\ndef kernel({names}):\n    f({names})\n");
    assert_eq!(results(&module_of(&python).unwrap()), [wanted], "{body}");
}

#[test]
fn literals_and_builtins() {
    check("return 1, 2**63, 1.0, 1j, True", "int64, uint64, float64, complex128, bool");
    check("return -u32, ~i8, +i8, ~b1, not f32", "uint64, int64, int64, bool, bool");
    check("return abs(i8), abs(b1), int(u8), int(b1), int(f32)", "int8, int8, uint8, int64, int64");
    check("return float(f32), float(f16), float(i8), round(f32)", "float32, float16, float64, int64");
    check("return complex(f32), complex(f32, f32), complex(f32, i8)", "complex64, complex64, complex128");
    check("return f32 ** 2, f32 ** 0.5, math.pow(f32, 2)", "float32, float64, float64");
    check("return math.floor(f32), math.floor(i32), math.sqrt(u8)", "float32, float64, float64");
    check("return min(u8, 1), max(f32, f32, f32), i32 and f32", "int64, float32, float64");
    check("return cuda.threadIdx.x, cuda.grid(1), x.size, len(x)", "int32, int64, int64, int64");
}

#[test]
fn a_range_counts_in_int32_only_if_every_argument_does() {
    for (arguments, counter) in [("i32", "int32"), ("i32, i32, i32", "int32"), ("0, i32", "int64"), ("u64", "uint64")] {
        check(&format!("for k in range({arguments}): pass\nreturn k"), counter);
    }
}

#[test]
fn joins_and_loops_unify() {
    check("v = f64\nv = f32\nreturn v", "float32");
    check("v = u64\nif b1: v = i8\nreturn v", "float64");
    check("s = 0\nfor k in range(i64): s += x[k]\nreturn s", "float64");
    check("s = float32(0)\nwhile s < 9: s += x[0]\nreturn s", "float32");
    check("a = b = c = i8\nfor k in range(i64): a, b, c = b, c, f32\nreturn a", "float32");
    check("for k in range(i64):\n    if k == 0 or x[k] > best: best = x[k]\nreturn best", "float32");
    check("if b1: return i32\nreturn f32", "float64");
}

#[test]
fn an_unrolled_loop_has_the_types_of_a_loop() {
    check("s = f32\nfor w in (0.5,):\n    first = s\n    s = s * w\nreturn first", "float64");
}

#[test]
fn a_path_that_leaves_does_not_widen_the_others() {
    check("v = f32\nif b1:\n    v = f64\n    return f32\nreturn v", "float32");
    check(
        "v = w = f32\nwhile b1:\n    w = v\n    if i8:\n        v = f64\n        break\nreturn w, v",
        "float32, float64",
    );
}

#[test]
fn a_constant_branch_is_not_typed() {
    check("v = f32\nif x.ndim == 2: v = x[0, 0] * 0.5\nif x is None: v = 0.5\nreturn v", "float32");
}
