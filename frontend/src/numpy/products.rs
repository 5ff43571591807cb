//! Products of vectors and matrices. Each is a map over all the axes, and a sum over those that the result lacks.

use kdrv_dialects::{Aggregate, Scalar};

use super::graph::Marks;
use super::library::{Call, Row};
use super::promotion::{result_type, working};
use super::{Array, Item, RefusalKind, Result, Trace, unsupported};

pub const ROWS: &[Row] = &[
    ("matmul linalg.matmul", "a b | !out", matmul),
    ("dot inner", "a b | !out", dot),
    ("vdot", "a b", |t, call| {
        let [a, b] = [t.apply("ravel", &[call.item("a")])?, t.apply("ravel", &[call.item("b")])?];
        t.apply("vecdot", &[&a, &b])
    }),
    ("vecdot linalg.vecdot", "a b | !out axis", vecdot),
    ("outer linalg.outer", "a b | !out", |t, call| {
        let [a, b] = [t.apply("ravel", &[call.item("a")])?, t.apply("ravel", &[call.item("b")])?];
        t.apply("multiply.outer", &[&a, &b])
    }),
    ("einsum", "subscripts *operands | optimize", einsum),
];

/// Both operands, with at least one axis each.
fn pair(t: &mut Trace, call: &Call<'_>) -> Result<[Array; 2]> {
    let pair = [call.array(t)?, t.array(call.item("b"))?];
    if pair.iter().any(|array| array.rank() == 0) {
        return Err(RefusalKind::Value.because(format!("`{}` takes arrays, and not scalars", call.name)));
    }
    Ok(pair)
}

/// Multiplies the operands, whose axes go to these places, and sums over the places from `kept` on.
fn contract(t: &mut Trace, operands: &[(Array, Vec<usize>)], kept: usize, is_exact: bool) -> Result {
    let ty = result_type(&operands.iter().map(|(array, _)| array.clone().into()).collect::<Vec<_>>())?;
    let rank = operands.iter().flat_map(|(_, places)| places).max().map_or(0, |last| last + 1);
    let mut placed = Vec::new();
    for (array, places) in operands {
        // An axis that a view has added is checked against the other operand's only once it is a node's own.
        let is_added = places.iter().zip(&array.axes).any(|(&place, own)| place >= kept && own.is_none());
        let array = if is_added { t.plain(array) } else { array.clone() };
        placed.push(array.viewed((0..rank).map(|axis| places.iter().position(|&place| place == axis))));
    }
    let marks = Marks { exact: is_exact.then_some(kept), product: true };
    let products = t.map(&placed, working(ty), marks, move |cells| {
        cells.iter().map(|cell| cell.to(working(ty))).reduce(|x, y| if ty == Scalar::Bool { x & y } else { x * y })
    });
    let summed: Vec<_> = (kept..rank).collect();
    let sums = if summed.is_empty() { products } else { t.reduce(Aggregate::Sum, &products, &summed, false) };
    Ok(t.cast(&sums, ty).into())
}

fn matmul(t: &mut Trace, call: &Call<'_>) -> Result {
    let [a, b] = pair(t, call)?;
    let batch = a.rank().max(b.rank()).saturating_sub(2);
    let (rows, columns) = (usize::from(a.rank() > 1), usize::from(b.rank() > 1));
    let kept = batch + rows + columns;
    let outer = |array: &Array| batch - array.rank().saturating_sub(2)..batch;
    let left = outer(&a).chain(batch..batch + rows).chain([kept]).collect();
    let right = outer(&b).chain([kept]).chain(batch + rows..kept).collect();
    contract(t, &[(a, left), (b, right)], kept, true)
}

fn dot(t: &mut Trace, call: &Call<'_>) -> Result {
    let (a, b) = (call.array(t)?, t.array(call.item("b"))?);
    if a.rank() == 0 || b.rank() == 0 {
        return t.apply("multiply", &[&a.into(), &b.into()]);
    }
    let kept = a.rank() + b.rank() - 2;
    let left = (0..a.rank() - 1).chain([kept]).collect();
    let mut right: Vec<_> = (a.rank() - 1..kept).collect();
    right.insert(b.rank().saturating_sub(if call.name == "dot" { 2 } else { 1 }), kept);
    contract(t, &[(a, left), (b, right)], kept, true)
}

fn vecdot(t: &mut Trace, call: &Call<'_>) -> Result {
    let [mut a, b] = pair(t, call)?;
    if a.element.is_complex() {
        let conjugate = t.apply("conjugate", &[&a.into()])?;
        a = t.array(&conjugate)?;
    }
    let kept = a.rank().max(b.rank()) - 1;
    let placed = |array: Array| {
        let mut places: Vec<_> = (kept + 1 - array.rank()..kept).collect();
        places.insert(call.given("axis").unwrap_or(&Item::int(-1)).to_axis(array.rank())?, kept);
        Result::Ok((array, places))
    };
    contract(t, &[placed(a)?, placed(b)?], kept, true)
}

fn einsum(t: &mut Trace, call: &Call<'_>) -> Result {
    let Item::Text(subscripts) = call.item("subscripts") else { return Err(unsupported("`einsum` without a string")) };
    let subscripts = subscripts.replace(' ', "");
    let wrong = |why: &str| RefusalKind::Value.because(format!("the subscripts {subscripts:?} {why}"));
    let (inputs, output) = subscripts.split_once("->").map_or((&subscripts[..], None), |(a, b)| (a, Some(b)));
    let is_repeated = |term: &str| term.chars().any(|letter| term.matches(letter).count() > 1);
    if inputs.contains('.') || inputs.split(',').any(is_repeated) {
        return Err(unsupported("`einsum` with `...` or a diagonal"));
    }
    let mut letters: Vec<_> = inputs.chars().filter(|&letter| letter != ',').collect();
    letters.sort_unstable();
    letters.dedup();
    let kept: Vec<_> = match output {
        Some(output) => output.chars().collect(),
        None => letters.iter().copied().filter(|&letter| inputs.matches(letter).count() == 1).collect(),
    };
    let is_known = |letter: &char| letter.is_ascii_alphabetic() && letters.contains(letter);
    if output.is_some_and(is_repeated) || !kept.iter().chain(&letters).all(is_known) {
        return Err(wrong("are not valid"));
    }
    let order: Vec<_> = kept.iter().chain(letters.iter().filter(|letter| !kept.contains(letter))).collect();
    let given = call.item("operands").members();
    if !given.iter().map(Item::rank).eq(inputs.split(',').map(str::len)) {
        return Err(wrong("do not fit the operands"));
    }
    let mut operands = Vec::new();
    for (item, term) in given.iter().zip(inputs.split(',')) {
        let places = term.chars().filter_map(|letter| order.iter().position(|&&other| other == letter));
        operands.push((t.array(item)?, places.collect()));
    }
    contract(t, &operands, kept.len(), false)
}
