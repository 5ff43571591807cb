//! Builds a function's body again, with its work on stored entries in `array.entries` ops.
//!
//! Sparse results and aggregates are the roots. Those that have one pattern, and are the same number of aggregates away
//! from the arguments, cannot need each other, so they share a pass. A pass computes for itself whatever varies along
//! both axes of its pattern, an aggregate such as `U @ V.T` included, so nothing of the matrix's full size is stored.
//! What else needs a sparse matrix gets it expanded.

use std::collections::{HashMap, HashSet};

use kdrv_dialects::{Aggregate, Attr, BinaryOp, Builder, Const, Mapped, Op, OpSpec, Scalar, Type, Value, ValueMap};

use super::sizes::capacity;
use super::zeros::{Sparsity, Zeros};
use super::{KEEPS_ZEROS, index_of, is_csr};
use crate::Result;
use crate::array::shapes::Shapes;

/// The function must have no dead ops, and no array that is kept for its extent alone.
pub fn gather_sparse_work<'m>(function: Op<'m>) -> Result {
    let is_work = |op: &Op<'_>| matches!(op.name(), "array.map" | "array.reduce");
    if !function.body().body().into_iter().filter(is_work).flat_map(Op::operands).any(is_csr) {
        return Ok(());
    }
    if let Some(maker) = function.body().body().into_iter().find(|op| op.results().into_iter().any(is_csr)) {
        let message = "until all sparse work is in `array.entries` ops, only arguments may be sparse";
        return Err(maker.location().error(message));
    }
    split_column_deviances(&Zeros::of(&Shapes::of(function)?, function), function);
    let shapes = Shapes::of(function)?;
    let (old, Some(end)) = (function.body().body(), function.body().terminator()) else { return Ok(()) };
    let (zeros, b) = (Zeros::of(&shapes, function), Builder::before(end));
    let (groups, dense, made, unions) = Default::default();
    let mut gathering = Gathering { shapes: &shapes, zeros: &zeros, old: &old, b, groups, dense, made, unions };

    let is_sparse_result = |value: Value<'m>| {
        value.rank() == 2 && !is_csr(value) && zeros.kept(value).is_some_and(|sparsity| sparsity.axes == [0, 1])
    };
    gathering.group(&end.operands().into_iter().filter(|&value| is_sparse_result(value)).collect::<Vec<_>>());
    old.iter().filter(|op| op.results().is_empty()).for_each(|&effect| _ = gathering.copy(effect));
    let result = |value| match value {
        _ if is_csr(value) => value,
        _ if is_sparse_result(value) => gathering.root(value),
        _ => gathering.dense(value),
    };
    end.set_operands(&end.operands().into_iter().map(result).collect::<Vec<_>>());
    old.iter().rev().for_each(|op| op.erase());

    let types = |values: Vec<Value<'_>>| values.into_iter().map(Value::ty).collect::<Vec<_>>();
    let ty = function.module().function_type(&types(function.body().arguments()), &types(end.operands()));
    function.set_attr("function_type", &Attr::Type(ty));
    Ok(())
}

/// A column's entries meet only through atomics, which can add but not combine deviances: the mean is found first.
fn split_column_deviances<'m>(zeros: &Zeros<'_, 'm>, function: Op<'m>) {
    for op in function.body().body() {
        let Some(sparsity) = zeros.of_aggregate(op) else { continue };
        if op.aggregate() != Aggregate::Deviance || op.axes() != [sparsity.axes[0]] {
            continue;
        }
        let (b, input, along) = (Builder::before(op), op.operand(0), op.axes());
        let rank = input.rank();
        let sum = (b.reduce(Aggregate::Sum, input, &along), (0..rank - 1).map(Some).collect());
        let mean = b.map(&[sum, (b.array_extent(sparsity.patterns[0], 0), Vec::new())], rank - 1, |b, cells| {
            b.binary(BinaryOp::Div, cells[0], b.cast(cells[1], input.element()))
        });
        let kept = (0..rank).filter(|axis| !along.contains(axis)).map(Some).collect();
        let squares = b.map(&[(input, (0..rank).map(Some).collect()), (mean, kept)], rank, |b, cells| {
            let distance = b.sub(cells[0], cells[1]);
            b.mul(distance, distance)
        });
        op.replace_with(&[b.reduce(Aggregate::Sum, squares, &along)]);
    }
}

/// A result of a pass: an aggregate of `input`, or that array itself.
#[derive(Clone)]
struct Root<'m> {
    value: Value<'m>,
    input: Value<'m>,
    sparsity: Sparsity<'m>,
}

struct Gathering<'a, 'm> {
    shapes: &'a Shapes<'m>,
    zeros: &'a Zeros<'a, 'm>,
    old: &'a [Op<'m>],
    b: Builder<'m>,
    groups: Vec<Vec<Root<'m>>>,
    /// The new dense form of each old value.
    dense: HashMap<Value<'m>, Value<'m>>,
    /// What its pass gives for each root.
    made: HashMap<Value<'m>, Value<'m>>,
    unions: HashMap<Vec<Value<'m>>, Value<'m>>,
}

impl<'m> Gathering<'_, 'm> {
    fn group(&mut self, sparse_results: &[Value<'m>]) {
        let (mut depths, mut keys) = (HashMap::new(), Vec::new());
        for &op in self.old {
            let operands = op.walk().into_iter().flat_map(Op::operands);
            let depth = operands.filter_map(|operand| depths.get(&operand).copied()).max().unwrap_or(0);
            let aggregated = self.zeros.of_aggregate(op);
            depths.extend(op.results().into_iter().map(|result| (result, depth + usize::from(aggregated.is_some()))));
            let stored = op.results().into_iter().find(|result| sparse_results.contains(result));
            let Some(sparsity) = aggregated.or_else(|| self.zeros.kept(stored?)).cloned() else { continue };
            let input = stored.unwrap_or_else(|| op.operand(0));
            let batch = (0..input.rank()).find(|axis| !sparsity.axes.contains(axis));
            let key = (sparsity.patterns.clone(), depth, batch.map(|axis| self.shapes.sizes(input)[axis].clone()));
            let position = keys.iter().position(|other| *other == key).unwrap_or_else(|| {
                keys.push(key);
                self.groups.push(Vec::new());
                keys.len() - 1
            });
            self.groups[position].push(Root { value: op.result(), input, sparsity });
        }
    }

    fn root(&mut self, value: Value<'m>) -> Value<'m> {
        if !self.made.contains_key(&value) {
            let is_own = |group: &&Vec<Root<'m>>| group.iter().any(|root| root.value == value);
            let group = self.groups.iter().find(is_own).cloned().unwrap_or_default();
            let results = self.pass(&group);
            self.made.extend(group.iter().map(|root| root.value).zip(results));
        }
        self.made[&value]
    }

    fn dense(&mut self, value: Value<'m>) -> Value<'m> {
        if let Some(&dense) = self.dense.get(&value) {
            return dense;
        }
        let dense = match value.defining_op() {
            None if is_csr(value) => expand(self.b, value, false),
            None => value,
            Some(op) if self.zeros.of_aggregate(op).is_some() => self.root(value),
            Some(op) if op.name() == "array.map" && !self.zeros.factors(op).is_empty() => self.dense_product(op),
            Some(op) => {
                let copy = self.copy(op);
                self.dense.extend(op.results().into_iter().zip(copy.results()));
                copy.results()[value.position()]
            }
        };
        self.dense.insert(value, dense);
        dense
    }

    /// The op again, on the dense form of what it reads.
    fn copy(&mut self, op: Op<'m>) -> Op<'m> {
        let mut map = ValueMap::default();
        for operand in op.walk().into_iter().flat_map(Op::operands).filter(|operand| !operand.is_defined_inside(op)) {
            if !is_csr(operand) || matches!(op.name(), "array.map" | "array.reduce") {
                map.set(operand, self.dense(operand));
            }
        }
        self.b.copy(op, &mut map)
    }

    /// A product that is 0 where a sparse factor stores nothing, as a dense array.
    fn dense_product(&mut self, op: Op<'m>) -> Value<'m> {
        let (b, value) = (self.b.at(op.location()), op.result());
        if let Some(sparsity) = self.zeros.kept(value).filter(|_| value.rank() == 2).cloned() {
            let axes = sparsity.axes;
            let dense = expand(b, self.pass(&[Root { value, input: value, sparsity }])[0], false);
            return if axes == [0, 1] {
                dense
            } else {
                b.map(&[(dense, axes.map(Some).into())], 2, |_, cells| cells[0])
            };
        }
        let mut operands: Vec<Mapped<'m>> =
            op.mapped().into_iter().map(|(own, axes)| (self.dense(own), axes)).collect();
        let count = operands.len();
        for at in self.zeros.factors(op) {
            let Some(sparsity) = self.zeros.kept(op.operand(at)) else { continue };
            let axes = sparsity.axes.map(|axis| operands[at].1[axis]).into();
            operands.push((expand(b, self.union(&sparsity.patterns), true), axes));
        }
        let masked = b.map(&operands, value.rank(), |b, cells| {
            let mut map = ValueMap::default();
            map.set_all(&op.body().arguments(), &cells[..count]);
            let (cell, zero) = (b.copy_body(op.body(), &mut map)[0], b.constant(value.element(), Const::Int(0)));
            cells[count..].iter().fold(cell, |cell, &is_stored| b.select(is_stored, cell, zero))
        });
        for (name, attr) in ["exact", "c_order"].into_iter().filter_map(|name| Some((name, op.attr(name)?))) {
            masked.defining_op().inspect(|map| map.set_attr(name, &attr));
        }
        masked
    }

    fn pass(&mut self, roots: &[Root<'m>]) -> Vec<Value<'m>> {
        let (mut members, mut seen) = (HashSet::new(), HashSet::new());
        for root in roots {
            members.extend(root.value.defining_op());
            self.find_members(root.input, root.sparsity.axes.map(Some), &mut members, &mut seen);
        }
        let members: Vec<_> = self.old.iter().copied().filter(|op| members.contains(op)).collect();
        let (b, mut map) = (self.b.at(members[members.len() - 1].location()), ValueMap::default());
        for operand in members.iter().flat_map(|op| op.operands()) {
            if !is_csr(operand) && operand.defining_op().is_none_or(|maker| !members.contains(&maker)) {
                map.set(operand, self.dense(operand));
            }
        }
        let (pattern, inner) = (self.union(&roots[0].sparsity.patterns), b.nested(&[]));
        for &op in &members {
            let copy = inner.copy(op, &mut map);
            self.zeros.kept(op.result()).inspect(|_| copy.set_attr(KEEPS_ZEROS, &Attr::Unit));
        }
        inner.effect("array.yield", &roots.iter().map(|root| map.get(root.value)).collect::<Vec<_>>(), &[]);
        let ty = |root: &Root<'m>| match root.value == root.input {
            true => Type::Csr { element: root.value.element(), index: index_of(pattern) },
            false => root.value.ty(),
        };
        let axes = |root: &Root<'m>| Attr::List(root.sparsity.axes.map(|axis| Attr::i64(axis as i64)).into());
        let attrs = &[("axes", Attr::List(roots.iter().map(axes).collect()))];
        let (results, regions) = (&roots.iter().map(ty).collect::<Vec<_>>(), &[Some(inner.block())]);
        b.op(OpSpec { name: "array.entries", operands: &[pattern], results, attrs, regions }).results()
    }

    /// `axes` are those of `value` that run along the rows and the columns of the pass's pattern.
    fn find_members(
        &self,
        value: Value<'m>,
        axes: [Option<usize>; 2],
        members: &mut HashSet<Op<'m>>,
        seen: &mut HashSet<(Value<'m>, [Option<usize>; 2])>,
    ) {
        let Some(op) = value.defining_op().filter(|_| seen.insert((value, axes))) else { return };
        let spans_pattern = !axes.contains(&None);
        if op.name() == "array.map" && (spans_pattern || op.operands().is_empty() || self.zeros.kept(value).is_some()) {
            members.insert(op);
            for (operand, places) in op.mapped() {
                let own = |axis: Option<usize>| {
                    let own = places.iter().position(|place| place.is_some() && *place == axis)?;
                    (self.shapes.is_unit(operand, own) == self.shapes.is_unit(value, axis?)).then_some(own)
                };
                self.find_members(operand, axes.map(own), members, seen);
            }
        } else if op.name() == "array.reduce" && spans_pattern && self.zeros.of_aggregate(op).is_none() {
            members.insert(op);
            let own = |axis: Option<usize>| (0..).filter(|kept| !op.axes().contains(kept)).nth(axis?);
            self.find_members(op.operand(0), axes.map(own), members, seen);
        }
    }

    /// A matrix that stores each cell that any of these does.
    fn union(&mut self, patterns: &[Value<'m>]) -> Value<'m> {
        let [earlier @ .., second] = patterns else { unreachable!("a sparse array has a pattern") };
        if earlier.is_empty() {
            return *second;
        } else if let Some(&known) = self.unions.get(patterns) {
            return known;
        }
        let (b, first) = (self.b, self.union(earlier));
        let is_narrow = [first, *second].map(index_of) == [Scalar::I32; 2]
            && self.shapes.at_most(&capacity(first).plus(capacity(*second)), i32::MAX as usize);
        let index = if is_narrow { Scalar::I32 } else { Scalar::I64 };
        let absent = b.value("array.absent", &[first, *second], Type::Dense { element: index, rank: 1 }, &[]);
        let operands = [first, *second, b.scan(Aggregate::Sum, absent, 0)];
        let union = b.value("array.union", &operands, Type::Csr { element: Scalar::Bool, index }, &[]);
        self.unions.insert(patterns.to_vec(), union);
        union
    }
}

fn expand<'m>(b: Builder<'m>, matrix: Value<'m>, is_mask: bool) -> Value<'m> {
    let ty = Type::Dense { element: if is_mask { Scalar::Bool } else { matrix.element() }, rank: 2 };
    b.value("array.expand", &[matrix], ty, is_mask.then_some(("mask", Attr::Unit)).as_slice())
}
