//! Shows that the harness can fail, and that its expressions mean what Python's do.

use super::{Fixture, expression::Scope};

const DOUBLE: &str = r#"from kdrv import cuda

@cuda.jit("void(float32[:], float32[:])")
def double(x, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = x[i] + x[i]

#: x = array(float32, 8, i)
#: out = array(float32, 8)
#: double[1, 32](x, out)
"#;

#[test]
fn each_false_claim_fails() {
    for (claim, failure) in [
        ("expect(out, 2 * x[i] + (i == 5))", ":12: 1 wrong in `out`:\n  [5] is 10.0, not 11.0"),
        ("expect(out, 2 * x[i] + 0.01, tol=1e-6)", "8 wrong"),
        ("expect(out[:1], [-0.0])", "is 0.0, not -0.0"),
        ("expect(out, out[i])", "is 0.0, not 99.0"),
        ("expect(out, [0, 2])", "2 values do not fill the shape [8]"),
        ("ran('general')", "this `ran` does not hold"),
        ("ran(lanes=3)", "this `ran` does not hold"),
        ("ran('folded')", "this `ran` does not hold"),
        ("ran(threads=32)", "this `ran` does not hold"),
        ("ran(most_blocks=1024)", "this `ran` does not hold"),
        ("weigh_profit(); double[1, 32](x, out); ran('regrouped')", "this `ran` does not hold"),
        ("applied('no-such-pass')", "this `applied` does not hold"),
        ("ptx_has('ld.global', 'no.such')", "`ptx_has(\"no.such\")` does not hold"),
        ("ptx_lacks('ld.global')", "`ptx_lacks(\"ld.global\")` does not hold"),
        ("raises('anything', double[1, 32](x, out))", "the launch did not fail"),
        ("raises('no such words', double[1, 32](x[:4], out))", "the failure does not say"),
    ] {
        let fixture = Fixture { name: "claim".into(), text: format!("{DOUBLE}#: {claim}\n#: expect(x, i)\n") };
        let found = fixture.launch_everywhere().expect_err(claim);
        assert!(found.contains(failure), "{claim}: {found}");
    }
}

#[test]
fn a_script_must_check_something() {
    let found = Fixture { name: "idle".into(), text: DOUBLE.into() }.launch_everywhere().unwrap_err();
    assert!(found.contains("no `expect`"), "{found}");
}

#[test]
fn expressions_follow_python() {
    for truth in [
        "(-7 // 2, -7 % 2, 7 // -2, 7 % -2, 7 / 2, 2 ** -1, -1 >> 200) == (-4, 1, -4, -1, 3.5, 0.5, -1)",
        "(-7.5 // 2, -7.5 % 2, 1 // 0.1, round(2.5), round(3.5), int(-2.7)) == (-4, 0.5, 9, 2, 4, -2)",
        "2 ** 53 + 1 > 2.0 ** 53 and 0xFF == 255 and nan != nan and not 1 < 3 < 2",
        "(uint8(300), int8(200), uint64(-1), float32(16777217)) == (44, -56, 2 ** 64 - 1, 16777216)",
        "(float16(2049), float16(2049.0000001), float16(65520), float16(2.0 ** -25)) == (2048, 2050, inf, 0)",
        "list(range(10))[7:1:-3] == [7, 4] and list(range(5))[-9:2] == [0, 1] and len(range(3, 3)) == 0",
        "sum(a * b for a in range(4) for b in (1, 2) if a != 2) == 12",
        "list(array(int16, 3, 256 * i + 7)[1:].view(uint8)) == [7, 1, 7, 2]",
        "list(array(int32, (2, 3), 10 * i + j).T[::-2, 1]) == [12, 10]",
    ] {
        let parsed = ruff_python_parser::parse_expression(truth).unwrap();
        assert_eq!(Scope::new().evaluate(parsed.expr()).and_then(|value| value.is_true()), Ok(true), "{truth}");
    }
}
