//! Finds an earlier kernel that a step can launch in place of its own, as the turns of an unrolled loop can.

use kdrv_dialects::{Block, Entry, Op, Value, ValueMap};

#[derive(Default)]
pub struct Twins<'m>(Vec<(Entry, Op<'m>)>);

impl<'m> Twins<'m> {
    /// The first kernel with this body and this `manner`, which is its entry less the names that do not matter.
    pub fn first(&mut self, manner: Entry, kernel: Op<'m>) -> Op<'m> {
        let is_twin = |(own, earlier): &&(Entry, Op<'m>)| {
            *own == manner && are_alike(earlier.body(), kernel.body(), &mut ValueMap::default())
        };
        let earlier = self.0.iter().find(is_twin).map(|&(_, earlier)| earlier);
        earlier.unwrap_or_else(|| {
            self.0.push((manner, kernel));
            kernel
        })
    }
}

/// Whether they are the same code, from the same lines. `map` gives the value of `other` for each of `one`.
fn are_alike<'m>(one: Block<'m>, other: Block<'m>, map: &mut ValueMap<'m>) -> bool {
    let is_same_op = |one: Op<'m>, other: Op<'m>, map: &mut ValueMap<'m>| {
        (one.name(), one.location(), one.attrs_id()) == (other.name(), other.location(), other.attrs_id())
            && map.all(&one.operands()) == other.operands()
            && pairs(one.blocks(), other.blocks(), |one, other| are_alike(one, other, map))
            && pair_up(one.results(), other.results(), map)
    };
    pair_up(one.arguments(), other.arguments(), map)
        && pairs(one.ops(), other.ops(), |one, other| is_same_op(one, other, map))
}

fn pair_up<'m>(own: Vec<Value<'m>>, others: Vec<Value<'m>>, map: &mut ValueMap<'m>) -> bool {
    pairs(own, others, |own, other| {
        map.set(own, other);
        own.ty() == other.ty()
    })
}

/// Whether they are as long, and a test holds of each pair.
fn pairs<T>(own: Vec<T>, others: Vec<T>, mut holds: impl FnMut(T, T) -> bool) -> bool {
    own.len() == others.len() && own.into_iter().zip(others).all(|(own, other)| holds(own, other))
}
