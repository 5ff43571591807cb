//! Where both arms of an `if` end by storing to one element, stores once, after it. An unconditional store can merge
//! with those of neighbouring threads.

use kdrv_dialects::{Builder, Effect, Op, Value, ValueMap};

use super::branches::reopen;

/// How deep two indices are compared.
const MAX_DEPTH: usize = 6;

pub fn sink_common_store(op: Op<'_>) -> bool {
    let [then, otherwise] = op.blocks()[..] else { return false };
    let last_store = |ops: Vec<_>| {
        ops.into_iter().rfind(|op: &Op<'_>| op.effect() != Effect::Pure).filter(|op| op.name() == "simt.store")
    };
    let (Some(first), Some(second)) = (last_store(then.body()), last_store(otherwise.body())) else { return false };
    let places = [first, second].map(|store| store.operands().split_off(1));
    if places[0].len() != places[1].len()
        || !places[0].iter().zip(&places[1]).all(|(&a, &b)| is_same(op, a, b, MAX_DEPTH))
    {
        return false;
    }

    let [then_values, other_values] = [(then, first), (otherwise, second)].map(|(arm, store)| {
        let mut values = reopen(arm);
        values.push(store.operand(0));
        store.erase();
        values
    });
    let b = Builder::before(op);
    let mut map = ValueMap::default();
    let place: Vec<_> = places[0].iter().map(|&value| copy_out(op, value, &mut map)).collect();
    let results = b.if_(op.operand(0), (then, &then_values), (otherwise, &other_values));
    b.at(first.location()).store(results[results.len() - 1], place[0], &place[1..]);
    op.replace_with(&results);
    true
}

/// Whether the two are computed alike, from values outside `branch`.
fn is_same<'m>(branch: Op<'m>, a: Value<'m>, b: Value<'m>, depth: usize) -> bool {
    if !a.is_defined_inside(branch) || !b.is_defined_inside(branch) {
        return a == b;
    }
    let (Some(first), Some(second)) = (a.defining_op(), b.defining_op()) else { return false };
    let shape = |op: Op<'m>| (op.name(), op.attrs_id(), op.operands().len());
    depth > 0
        && first.own_effect() == Effect::Pure
        && first.regions().is_empty()
        && (shape(first), a.ty(), a.position()) == (shape(second), b.ty(), b.position())
        && first.operands().into_iter().zip(second.operands()).all(|(a, b)| is_same(branch, a, b, depth - 1))
}

/// Computes `value` again, before `branch`.
fn copy_out<'m>(branch: Op<'m>, value: Value<'m>, map: &mut ValueMap<'m>) -> Value<'m> {
    if let Some(op) = value.defining_op().filter(|_| value.is_defined_inside(branch) && !map.contains(value)) {
        for operand in op.operands() {
            copy_out(branch, operand, map);
        }
        Builder::before(branch).copy(op, map);
    }
    map.get(value)
}
