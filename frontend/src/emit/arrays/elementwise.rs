//! Loops over every item of an array, within one thread: slice assignment, and ufuncs with an output.

use kdrv_dialects::{Diagnostic, Scalar, Space};

use super::items::lineage;
use super::{Axis, Items};
use crate::arguments::counted;
use crate::dtype::Dtype;
use crate::emit::value::{Number, Value};
use crate::emit::{Emitter, Result};
use crate::syntax::{BinOp, Relation};

/// An input that overlaps its output, with other strides, is set aside first if it takes at most this many bytes.
const SCRATCH_BYTES: usize = 1024;

type Numbers<'m> = Vec<Number<'m>>;
type Step<'a, 'm, E> = &'a dyn Fn(&mut E, &[Number<'m>], Numbers<'m>) -> Result<Numbers<'m>, Diagnostic>;
type Visit<'a, 'm, E> = &'a dyn Fn(&mut E, &[Number<'m>]) -> Result<(), Diagnostic>;
type Compute<'a, 'm, E> = &'a dyn Fn(&mut E, &[Value<'m>]) -> Result<Vec<Value<'m>>, Diagnostic>;

/// Whether an output must be written in the order of its addresses, and if so in which direction.
struct Order<'m> {
    is_needed: Number<'m>,
    descends: Number<'m>,
}

impl<'m> Emitter<'_, 'm> {
    /// Runs `step` at each index in C order. It takes and gives the carried numbers, whose types stay as they are.
    pub(super) fn fold_indices(
        &mut self,
        extents: &[Number<'m>],
        carried: Numbers<'m>,
        step: Step<'_, 'm, Self>,
    ) -> Result<Numbers<'m>, Diagnostic> {
        let [extent, inner @ ..] = extents else { return step(self, &[], carried) };
        let types: Vec<_> =
            [Scalar::I64].into_iter().chain(carried.iter().map(|number| number.ty)).map(Into::into).collect();
        let body = self.unit.module.block(&types);
        let mut arguments: Numbers = body.arguments().into_iter().map(Number::of).collect();
        let counter = arguments.remove(0);
        let outer = std::mem::replace(&mut self.block, body);
        let next = self
            .fold_indices(inner, arguments, &|this, rest, carried| step(this, &[&[counter], rest].concat(), carried));
        let next = next.map(|next| self.emit_all(next.iter().map(|number| number.leaf)));
        self.block = outer;
        let (b, initial) = (self.b(), self.emit_all(carried.iter().map(|number| number.leaf)));
        let results = b.for_([b.i64(0), extent.emit(b), b.i64(1)], &initial, (body, &next?), None);
        Ok(results.into_iter().map(Number::of).collect())
    }

    pub(super) fn for_each_index(
        &mut self,
        extents: &[Number<'m>],
        visit: Visit<'_, 'm, Self>,
    ) -> Result<(), Diagnostic> {
        self.fold_indices(extents, Vec::new(), &|this, indices, none| visit(this, indices).map(|()| none)).map(drop)
    }

    /// `target[...] = value`.
    pub(in crate::emit) fn assign_all(&mut self, target: &Items<'m>, value: &Value<'m>) -> Result<(), Diagnostic> {
        let is_one_record = |values: &[Value]| {
            matches!(target.dtype, Dtype::Record(..))
                && !values.iter().all(|value| value.as_tuple().is_some() || Items::of_reference(value).is_some())
        };
        let value = self.plain(value);
        let Some(values) = value.as_tuple().filter(|values| target.rank() > 0 && !is_one_record(values)) else {
            return self.elementwise(&[value], std::slice::from_ref(target), &|_, values| Ok(values.to_vec()));
        };
        // The nesting of the tuple matches the last axes, and it repeats along the others.
        let firsts: Vec<_> = std::iter::successors(Some(&value), |value| value.as_tuple()?.first()).collect();
        let depth = firsts
            .iter()
            .map(|value| Items::of(value).map_or(value.as_tuple().is_some().into(), |items| items.rank()))
            .sum();
        let (extents, name) = (self.extents(target), self.here);
        let axis = target.rank().saturating_sub(depth);
        if let [only] = values {
            return self.assign_all(target, only);
        }
        self.require_equal(extents[axis], Number::i64(values.len()));
        self.for_each_index(&extents[..axis], &|this, indices| {
            values.iter().enumerate().try_for_each(|(position, value)| {
                let indices = [indices, &[Number::i64(position)]].concat();
                match indices.len() == target.rank() {
                    true => this.store(target, &indices, name, value),
                    false => this.assign_all(&this.inner(target, &indices, name), value),
                }
            })
        })
    }

    /// Stores what `compute` gives for each item of the inputs, which broadcast to the shape of the outputs.
    pub(in crate::emit) fn elementwise(
        &mut self,
        inputs: &[Value<'m>],
        outputs: &[Items<'m>],
        compute: Compute<'_, 'm, Self>,
    ) -> Result<(), Diagnostic> {
        let (extents, name) = (self.extents(&outputs[0]), self.here);
        for other in &outputs[1..] {
            if other.rank() != extents.len() {
                return Err(self.error("the outputs must have one shape"));
            }
            self.extents(other).into_iter().zip(&extents).for_each(|(a, b)| self.require_equal(a, *b));
        }
        let mut order = Order { is_needed: Number::bool(false), descends: Number::bool(false) };
        let mut sources = Vec::new();
        for input in inputs {
            sources.push(match Items::of(input) {
                Some(items) => {
                    let source = self.broadcast(&items, &extents)?;
                    self.apart_from(&outputs[0], &items, source, &mut order)?.into()
                }
                None => input.clone(),
            });
        }
        let is_backward = |axis: Axis<'m>| {
            let ascends = self.ordered(Relation::Gt, axis.stride, Number::i64(0));
            self.logical(BinOp::And, order.is_needed, self.ordered(Relation::Eq, order.descends, ascends))
        };
        let backward: Numbers = self.axes(&outputs[0]).into_iter().map(is_backward).collect();
        self.for_each_index(&extents, &|this, counters| {
            let index = |axis: usize| {
                let mirrored =
                    this.int(BinOp::Sub, this.int(BinOp::Sub, extents[axis], Number::i64(1)), counters[axis]);
                this.either(backward[axis], mirrored, counters[axis])
            };
            let indices: Numbers = (0..extents.len()).map(index).collect();
            let item = |source: &Value<'m>| {
                Items::of(source).map_or(source.clone(), |items| this.load(&items, &indices, name))
            };
            let values: Vec<_> = sources.iter().map(item).collect();
            let results = compute(this, &values)?;
            outputs.iter().zip(&results).try_for_each(|(output, result)| this.store(output, &indices, name, result))
        })
    }

    fn require_equal(&self, a: Number<'m>, b: Number<'m>) {
        self.raise_if(self.ordered(Relation::Ne, a, b), "ValueError", "the shapes do not match");
    }

    fn broadcast(&self, items: &Items<'m>, extents: &[Number<'m>]) -> Result<Items<'m>, Diagnostic> {
        let Some(missing) = extents.len().checked_sub(items.rank()) else {
            let [from, to] = [items.rank(), extents.len()].map(|rank| counted(rank, "dimension"));
            return Err(self.error(format!("an array of {from} does not fit into one of {to}")));
        };
        let zero = Number::i64(0);
        let mut axes: Vec<_> = extents.iter().map(|&extent| Axis { extent, stride: zero }).collect();
        for (axis, old) in axes[missing..].iter_mut().zip(self.axes(items)) {
            let repeats = self.ordered(Relation::Ne, old.extent, axis.extent);
            self.require_equal(self.either(repeats, old.extent, Number::i64(1)), Number::i64(1));
            axis.stride = self.either(repeats, zero, old.stride);
        }
        Ok(self.view(items, zero, items.dtype.clone(), &axes))
    }

    /// `source`, which is `input` broadcast, made safe to read while `target` is written, if both are views of one array.
    ///
    /// A shifted copy needs only to run in the right direction, which is set in `order`. Any other is set aside.
    fn apart_from(
        &mut self,
        target: &Items<'m>,
        input: &Items<'m>,
        source: Items<'m>,
        order: &mut Order<'m>,
    ) -> Result<Items<'m>, Diagnostic> {
        let [to, from] = [target, input].map(|items| lineage(items.storage.ir).collect::<Vec<_>>());
        if to.last() != from.last() || to[0] == from[0] {
            return Ok(source);
        }
        let zero = Number::i64(0);
        let [to, from] = [to, from].map(|views| {
            let offsets =
                views[..views.len() - 1].iter().filter_map(|view| Some(Number::of(view.defining_op()?.operand(1))));
            offsets.fold(zero, |sum, offset| self.int(BinOp::Add, sum, offset))
        });
        let (is_shifted, descends) = (self.ordered(Relation::Ne, to, from), self.ordered(Relation::Gt, to, from));
        let is_opposed =
            self.logical(BinOp::And, order.is_needed, self.ordered(Relation::Ne, order.descends, descends));
        order.descends = self.either(order.is_needed, order.descends, descends);
        order.is_needed = self.logical(BinOp::Or, order.is_needed, is_shifted);
        let (written, read) = (self.axes(target), self.axes(&source));
        let skews = written.iter().zip(&read).map(|(to, from)| self.ordered(Relation::Ne, to.stride, from.stride));
        let turns = written
            .windows(2)
            .map(|pair| self.ordered(Relation::Lt, self.abs(pair[0].stride), self.abs(pair[1].stride)));
        let differs = skews
            .chain(turns)
            .fold(self.logical(BinOp::And, is_shifted, is_opposed), |any, reason| self.logical(BinOp::Or, any, reason));
        let (extents, name) = (self.extents(input), self.here);
        let bytes = self.int(BinOp::Mul, self.product(extents.iter().copied()), Number::i64(input.dtype.bytes()));
        let is_set_aside =
            self.logical(BinOp::And, differs, self.ordered(Relation::Le, bytes, Number::i64(SCRATCH_BYTES)));
        let (b, arm) = (self.b(), self.unit.module.block(&[]));
        let scratch =
            Items::new(Dtype::Number(Scalar::U8), b.alloc(Space::Local, Scalar::U8, &[SCRATCH_BYTES], 16, ""));
        let outer = std::mem::replace(&mut self.block, arm);
        let copy = self.view(&scratch, zero, input.dtype.clone(), &self.packed_axes(&extents, input.dtype.bytes()));
        let copied =
            self.for_each_index(&extents, &|this, at| this.store(&copy, at, name, &this.load(input, at, name)));
        let copy = copied.and_then(|()| self.broadcast(&copy, &self.extents(target)));
        self.block = outer;
        let otherwise = (self.unit.module.block(&[]), &[source.storage.ir][..]);
        Ok(Items::new(source.dtype.clone(), b.if_(is_set_aside.emit(b), (arm, &[copy?.storage.ir]), otherwise)[0]))
    }
}
