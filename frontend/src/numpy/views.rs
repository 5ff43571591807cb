//! Shapes, and the views that only rearrange axes.

use super::library::{Call, Row};
use super::{Array, Item, RefusalKind, Result, Trace, unsupported};

pub const ROWS: &[Row] = &[
    ("T transpose permute_dims", "a | *axes", transpose),
    ("mT matrix_transpose", "a", |t, call| t.apply("swapaxes", &[call.item("a"), &Item::int(-1), &Item::int(-2)])),
    ("swapaxes", "a axis1 axis2", |t, call| {
        let mut array = call.array(t)?;
        let rank = array.rank();
        array.axes.swap(call.item("axis1").to_axis(rank)?, call.item("axis2").to_axis(rank)?);
        Ok(array.into())
    }),
    ("moveaxis", "a source destination", moveaxis),
    ("expand_dims", "a axis", |t, call| {
        let (array, axes) = (call.array(t)?, call.item("axis"));
        Ok(array.expanded(&axes.to_axes(array.rank() + axes.members().len())?).into())
    }),
    ("squeeze", "a | axis", squeeze),
    ("ravel flatten", "a | order", |t, call| {
        call.allow("order", &["C"])?;
        call.array(t).map(|array| t.flatten(&array).into())
    }),
    ("reshape", "a *shape=newshape | order", reshape),
    ("getitem", "a key", getitem),
    ("dtype", "a", |_, call| call.item("a").to_dtype().or_else(|_| call.item("a").element()).map(Item::Dtype)),
    ("ndim", "a", |t, call| Ok(Item::int(call.array(t)?.rank() as i128))),
    ("shape", "a", |t, call| {
        let array = call.array(t)?;
        Ok(Item::Tuple((0..array.rank()).map(|axis| t.count(&array, &[axis])).collect()))
    }),
    ("size", "a | axis", |t, call| {
        let array = call.array(t)?;
        let axes = call.given("axis").map_or(Ok((0..array.rank()).collect()), |axes| axes.to_axes(array.rank()))?;
        Ok(t.count(&array, &axes))
    }),
];

fn transpose(t: &mut Trace, call: &Call<'_>) -> Result {
    let array = call.array(t)?;
    let axes = call.given("axes").map_or(Ok((0..array.rank()).rev().collect()), |axes| axes.to_axes(array.rank()))?;
    if axes.len() != array.rank() {
        return Err(RefusalKind::Value.because("`transpose` needs each of the array's axes"));
    }
    Ok(array.viewed(axes.into_iter().map(Some)).into())
}

fn moveaxis(t: &mut Trace, call: &Call<'_>) -> Result {
    let array = call.array(t)?;
    let (from, to) = (call.item("source").to_axes(array.rank())?, call.item("destination").to_axes(array.rank())?);
    if from.len() != to.len() {
        return Err(RefusalKind::Value.because("`moveaxis` needs one destination for each source"));
    }
    let mut others = (0..array.rank()).filter(|axis| !from.contains(axis));
    let source = |axis| to.iter().position(|&place| place == axis).map(|at| from[at]).or_else(|| others.next());
    Ok(array.viewed((0..array.rank()).map(source)).into())
}

fn squeeze(t: &mut Trace, call: &Call<'_>) -> Result {
    let array = call.array(t)?;
    let axes = call.given("axis").ok_or_else(|| unsupported("`squeeze` without `axis=`"))?.to_axes(array.rank())?;
    Ok(array.viewed((0..array.rank()).filter(|axis| !axes.contains(axis)).map(Some)).into())
}

fn reshape(t: &mut Trace, call: &Call<'_>) -> Result {
    call.allow("order", &["C"])?;
    let shape = call.item("shape").members();
    let ones: Vec<_> = (0..shape.len()).filter(|&axis| matches!(shape[axis].to_int(), Ok(1))).collect();
    if ones.len() + 1 != shape.len() || !shape.iter().any(|extent| matches!(extent.to_int(), Ok(-1))) {
        return Err(unsupported("`reshape` of a computed array, but to one `-1` among `1`s,"));
    }
    let array = call.array(t)?;
    Ok(t.flatten(&array).expanded(&ones).into())
}

fn getitem(t: &mut Trace, call: &Call<'_>) -> Result {
    let key = call.item("key");
    let Item::Tuple(members) = call.item("a") else { return subscript(&call.array(t)?, key.members()) };
    let outside = |_| RefusalKind::Index.because("tuple index out of range");
    key.to_int()?;
    Ok(members[key.to_axis(members.len()).map_err(outside)?].clone())
}

fn subscript(array: &Array, key: &[Item]) -> Result {
    let taken = key.iter().filter(|part| !matches!(part, Item::None | Item::Ellipsis)).count();
    if taken > array.rank() || key.iter().filter(|part| matches!(part, Item::Ellipsis)).count() > 1 {
        return Err(RefusalKind::Index.because(format!("too many indices for an array of rank {}", array.rank())));
    }
    let (mut own, mut axes) = (0..array.rank(), Vec::new());
    for part in key {
        match part {
            Item::None => axes.push(None),
            Item::Colon => axes.push(own.next()),
            Item::Ellipsis => axes.extend(own.by_ref().take(array.rank() - taken).map(Some)),
            _ if matches!(part.to_int(), Ok(0 | -1)) && array.axes[own.start].is_none() => _ = own.next(),
            _ => return Err(unsupported("indexing of this array, but by `:`, `...` and `None`,")),
        }
    }
    Ok(array.viewed(axes.into_iter().chain(own.map(Some))).into())
}
