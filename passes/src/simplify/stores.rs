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
    if places[0].len() != places[1].len() || !places[0].iter().zip(&places[1]).all(|(&a, &b)| are_alike(a, b)) {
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
    let place: Vec<_> = places[0].iter().map(|&value| b.copy_out(op, value, &mut map)).collect();
    let results = b.if_(op.operand(0), (then, &then_values), (otherwise, &other_values));
    b.at(first.location()).store(results[results.len() - 1], place[0], &place[1..]);
    op.replace_with(&results);
    true
}

/// Whether the two are computed in the same way from the same values.
pub fn are_alike<'m>(a: Value<'m>, b: Value<'m>) -> bool {
    fn within<'m>(a: Value<'m>, b: Value<'m>, depth: usize) -> bool {
        let (Some(first), Some(second), false) = (a.defining_op(), b.defining_op(), a == b) else { return a == b };
        let shape = |op: Op<'m>| (op.name(), op.attrs_id(), op.operands().len());
        depth > 0
            && first.own_effect() == Effect::Pure
            && first.regions().is_empty()
            && (shape(first), a.ty(), a.position()) == (shape(second), b.ty(), b.position())
            && first.operands().into_iter().zip(second.operands()).all(|(a, b)| within(a, b, depth - 1))
    }
    within(a, b, MAX_DEPTH)
}
