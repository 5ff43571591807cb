//! Groups a function's ops into the fewest passes over memory.
//!
//! Afterwards every dense op lies in an `array.pass`. Each root goes to the first pass that has what it needs, shares an
//! array with it, and still has a geometry. No operation is reordered within a cell, so the values are unchanged.
//!
//! Needs: an example of a call. Declines: one whose shapes do not match.

use std::collections::{HashMap, HashSet};

use kdrv_dialects::{Attr, Builder, Op, Value, ValueMap};

use super::geometry::Geometry;
use super::nest::{Nest, Scope, is_cellwise, is_dense_work};
use super::saving::Saving;
use super::shapes::Shapes;
use crate::Result;

enum Group<'m> {
    Pass(Nest<'m>),
    /// An op that has a lowering of its own, and reads and writes only memory.
    Apart(Op<'m>),
}

struct Grouping<'a, 'm> {
    shapes: &'a Shapes<'m>,
    merge: bool,
    groups: Vec<Group<'m>>,
    saving: Saving<'m>,
}

/// Unless `merge`, each op gets a pass of its own. A function whose example has shapes that do not match is left alone.
pub fn fuse_arrays(function: Op<'_>, merge: bool) -> Result {
    let shapes = Shapes::of(function)?;
    if shapes.is_consistent()
        && function.body().body().into_iter().any(|op| is_dense_work(op) || op.name() == "array.flatten")
    {
        settle(&shapes, function);
        super::sparse::gather_sparse_work(function)?;
        let shapes = Shapes::of(function)?;
        let grouped = |saving| {
            let mut grouping = Grouping { shapes: &shapes, merge, groups: Vec::new(), saving };
            grouping.group(function);
            grouping
        };
        let first = grouped(Saving::default());
        let again = first.saving.again(first.reads().collect());
        rewrite(&again.map_or(first, grouped), function);
    }
    Ok(())
}

/// Leaves only what is needed, with no array kept for its extent alone.
fn settle<'m>(shapes: &Shapes<'m>, function: Op<'m>) {
    let ops = function.body().body();
    for &op in &ops {
        let b = Builder::before(op);
        if op.name() == "array.extent" {
            let axis = op.number("axis");
            let extent = match origin(shapes, op.operand(0), axis) {
                Some((array, axis)) => b.array_extent(array, axis),
                None => b.map(&[], 0, |b, _| b.i64(1)),
            };
            op.replace_with(&[extent]);
        }
    }
    for op in ops.into_iter().filter(|op| op.name() == "array.flatten") {
        let input = op.operand(0);
        let is_stored = input.defining_op().is_none_or(|maker| maker.name() == "array.pass");
        if !is_stored || shapes.order(input) != shapes.c_order(input) {
            let copy = Builder::before(op).copy_of(input);
            copy.defining_op().inspect(|map| map.set_attr("c_order", &Attr::Unit));
            op.set_operands(&[copy]);
        }
    }
    for op in function.body().body().into_iter().rev() {
        if !op.results().is_empty() && !op.results().iter().any(|result| result.is_used()) {
            op.erase();
        }
    }
}

/// The earliest array that has this axis, unless its extent is 1.
fn origin<'m>(shapes: &Shapes<'m>, value: Value<'m>, axis: usize) -> Option<(Value<'m>, usize)> {
    match value.defining_op().filter(|&op| is_dense_work(op)) {
        _ if shapes.is_unit(value, axis) => None,
        Some(op) if op.name() == "array.map" => op
            .mapped()
            .into_iter()
            .find_map(|(operand, axes)| origin(shapes, operand, axes.iter().position(|&along| along == Some(axis))?)),
        Some(op) if op.name() == "array.scan" => origin(shapes, op.operand(0), axis),
        Some(op) => origin(shapes, op.operand(0), (0..).filter(|kept| !op.axes().contains(kept)).nth(axis)?),
        None => Some((value, axis)),
    }
}

impl<'m> Grouping<'_, 'm> {
    /// Looks at the function as the pass at `position` does.
    fn in_scope<T>(&self, position: usize, look: impl FnOnce(&Scope<'_, 'm>) -> T) -> T {
        let is_inline = |op| self.merge && is_cellwise(self.shapes, op) && !self.saving.is_stored_before(op, position);
        look(&Scope { shapes: self.shapes, is_inline: &is_inline })
    }

    fn group(&mut self, function: Op<'m>) {
        let mut made_in = HashMap::<Value<'m>, usize>::new();
        for op in function.body().body().into_iter().filter(|op| op.name() != "array.extent") {
            let is_inline = self.merge && is_cellwise(self.shapes, op);
            if is_inline {
                self.saving.follow(op);
            }
            let is_saved = is_inline && self.in_scope(self.groups.len(), |scope| self.saving.pays(scope, op));
            if is_inline && !is_saved && op.result().users().into_iter().all(|user| is_top_level_work(function, user)) {
                continue;
            }
            let position = if is_dense_work(op) {
                self.place(op, &made_in)
            } else {
                self.groups.push(Group::Apart(op));
                self.groups.len() - 1
            };
            if is_saved {
                self.saving.save(op, position);
            } else if !is_inline {
                self.saving.store(op, position);
            }
            made_in.extend(op.results().into_iter().map(|result| (result, position)));
            // An extent is known from the start, but its op must follow the array that it names.
            let users = op.results().into_iter().flat_map(Value::users);
            made_in.extend(users.filter(|user| user.name() == "array.extent").map(|user| (user.result(), position)));
        }
    }

    /// What the groups take from memory.
    fn reads(&self) -> impl Iterator<Item = Value<'m>> {
        self.groups.iter().flat_map(|group| match group {
            Group::Pass(nest) => nest.reads.iter().map(|read| read.value).collect::<Vec<_>>(),
            Group::Apart(op) => op.walk().into_iter().flat_map(Op::operands).collect(),
        })
    }

    /// Makes the op a root of a pass, and gives that one's position.
    fn place(&mut self, op: Op<'m>, made_in: &HashMap<Value<'m>, usize>) -> usize {
        let (shapes, end) = (self.shapes, self.groups.len());
        let leaves = self.in_scope(end, |scope| scope.trace(op).1);
        let first = leaves.iter().filter_map(|leaf| made_in.get(&leaf.value)).max().map_or(0, |&at| at);
        let joined = |position: usize| {
            let Group::Pass(nest) = &self.groups[position] else { return None };
            let nest = self.in_scope(position, |scope| scope.join(nest, op))?;
            Geometry::of(shapes, &nest).map(|_| (position, nest))
        };
        let found = (first..end).filter(|_| self.merge).find_map(joined);
        let (position, nest) = found.unwrap_or_else(|| (end, self.in_scope(end, |scope| scope.open(op))));
        let root = &nest.roots[nest.roots.len() - 1];
        shapes.set_order(root.output.value, nest.order_of(shapes, root));
        self.groups.splice(position..end.min(position + 1), [Group::Pass(nest)]);
        position
    }
}

fn is_top_level_work<'m>(function: Op<'m>, op: Op<'m>) -> bool {
    is_dense_work(op) && op.parent_op() == Some(function)
}

/// Builds the body again, group by group.
fn rewrite<'m>(grouping: &Grouping<'_, 'm>, function: Op<'m>) {
    let (old, Some(end)) = (function.body().body(), function.body().terminator()) else { return };
    let needed: HashSet<Value<'m>> = end.operands().into_iter().chain(grouping.reads()).collect();
    let (b, mut stored) = (Builder::before(end), ValueMap::default());
    let copy_extents = |arrays: &[Value<'m>], stored: &mut ValueMap<'m>| {
        let extents = old.iter().filter(|op| op.name() == "array.extent" && arrays.contains(&op.operand(0)));
        extents.for_each(|&extent| _ = b.copy(extent, stored));
    };
    copy_extents(&function.body().arguments(), &mut stored);
    for (position, group) in grouping.groups.iter().enumerate() {
        match group {
            Group::Apart(op) => {
                b.copy(*op, &mut stored);
                copy_extents(&op.results(), &mut stored);
            }
            Group::Pass(nest) => {
                let members = grouping.in_scope(position, |scope| members(scope, nest));
                let (inner, mut local) = (b.nested(&[]), stored.clone());
                old.iter().filter(|op| members.contains(op)).for_each(|&op| _ = inner.copy(op, &mut local));
                // A map stays a root only by being a result, and the pass was planned with it as one.
                let is_map = |value: &Value<'m>| value.defining_op().is_some_and(|op| is_cellwise(grouping.shapes, op));
                let results = nest.roots.iter().flat_map(|root| root.op.results());
                let kept: Vec<_> = results.filter(|result| needed.contains(result) || is_map(result)).collect();
                let pass = b.at(nest.roots[0].op.location()).pass(inner.block(), &local.all(&kept));
                stored.set_all(&kept, &pass.results());
            }
        }
    }
    end.set_operands(&stored.all(&end.operands()));
    old.into_iter().rev().for_each(Op::erase);
}

/// The roots, and the ops that they compute for themselves.
fn members<'m>(scope: &Scope<'_, 'm>, nest: &Nest<'m>) -> HashSet<Op<'m>> {
    let (mut pending, mut members): (Vec<_>, _) = (nest.roots.iter().map(|root| root.op).collect(), HashSet::new());
    while let Some(op) = pending.pop() {
        if members.insert(op) {
            pending
                .extend(op.operands().into_iter().filter_map(Value::defining_op).filter(|&op| (scope.is_inline)(op)));
        }
    }
    members
}
