//! The extents of every array of a function, in terms of its arguments, and the order in which each lies in memory.

use std::cell::RefCell;
use std::collections::HashMap;

use kdrv_dialects::{Op, Scalar, Type, Value};
use kdrv_runtime::plan::{Assumption, Check, Example, Order, Size};
use kdrv_runtime::{ArgType, ArrayType, Layout, Signature};

use crate::Result;

/// That of every axis, where no call is known.
pub const USUAL_EXTENT: usize = 1024;

pub struct Shapes<'m> {
    examples: Vec<Example>,
    /// An extent of 1 is always `Size::ONE`.
    sizes: HashMap<Value<'m>, Vec<Size>>,
    /// Sizes that a check makes equal lead to one of them.
    equals: HashMap<Size, Size>,
    orders: RefCell<HashMap<Value<'m>, Order>>,
    pub checks: Vec<Check>,
    pub assumptions: RefCell<Vec<Assumption>>,
}

/// The arguments of a call, and the name of each. A sparse matrix is four of them.
pub fn flat_signature(function: Op<'_>) -> Result<(Signature, Vec<String>)> {
    let (names, arguments) = (function.array_entry()?.parameters, function.body().arguments());
    if names.len() != arguments.len() {
        return Err(function.location().error("this function has the wrong number of `parameters`"));
    }
    let array = |element, rank| ArgType::Array(ArrayType { element, rank, layout: Layout::Any });
    let parts = arguments.iter().zip(names).flat_map(|(argument, name)| match argument.ty() {
        Type::Dense { element, rank } => vec![(array(element, rank), name)],
        Type::Csr { element, index } => vec![
            (array(index, 1), format!("{name}.indptr")),
            (array(index, 1), format!("{name}.indices")),
            (array(element, 1), format!("{name}.data")),
            (ArgType::Scalar(Scalar::I64), format!("{name}.shape[1]")),
        ],
        _ => vec![(ArgType::Scalar(argument.element()), name)],
    });
    let (args, names) = parts.unzip();
    Ok((Signature { args }, names))
}

/// Each parameter, with the position of its first argument.
pub fn parameters(function: Op<'_>) -> impl Iterator<Item = (Value<'_>, usize)> {
    function.body().arguments().into_iter().scan(0, |next, argument| {
        let width = if matches!(argument.ty(), Type::Csr { .. }) { 4 } else { 1 };
        Some((argument, std::mem::replace(next, *next + width)))
    })
}

/// The file and line of an op, for a message.
pub fn place_of(op: Op<'_>) -> String {
    op.location().span().map_or("an unknown line".into(), |span| format!("{}:{}", span.file, span.line))
}

impl<'m> Shapes<'m> {
    pub fn of(function: Op<'m>) -> Result<Shapes<'m>> {
        let (sizes, equals, orders, checks, assumptions) = Default::default();
        let mut shapes = Shapes { examples: examples_of(function)?, sizes, equals, orders, checks, assumptions };
        for (argument, position) in parameters(function) {
            shapes.take_argument(argument, position);
        }
        function.body().body().into_iter().for_each(|op| shapes.infer(op));
        Ok(shapes)
    }

    fn take_argument(&mut self, argument: Value<'m>, position: usize) {
        let sizes = if matches!(argument.ty(), Type::Csr { .. }) {
            let unless_one =
                |size: Size| if self.at_most(&size, 1) && !self.at_most(&size, 0) { Size::ONE } else { size };
            vec![unless_one(Size::Extent(position, 0).less(1)), unless_one(Size::Given(position + 3))]
        } else {
            let order = self.examples[position].order.clone();
            let size = |axis| if order.axes.contains(&axis) { Size::Extent(position, axis) } else { Size::ONE };
            let sizes: Vec<_> = (0..argument.rank()).map(size).collect();
            if !sizes.is_empty() {
                self.assume(Assumption::Order { argument: position, is: order.clone() });
            }
            self.set_order(argument, order);
            sizes
        };
        self.sizes.insert(argument, sizes);
    }

    fn infer(&mut self, op: Op<'m>) {
        let input = || self.sizes(op.operand(0)).to_vec();
        let sizes = match op.name() {
            "array.map" => self.broadcast(op),
            "array.scan" => input(),
            "array.extent" => Vec::new(),
            "array.flatten" => vec![Size::product(input())],
            "array.reduce" => {
                let (axes, all) = (op.axes(), input());
                if !op.aggregate().allows_empty() && !op.has_attr("may_be_empty") {
                    let size = Size::product(axes.iter().map(|&axis| all[axis].clone()));
                    self.checks.push(Check::NotEmpty { size, what: op.aggregate().name().into(), place: place_of(op) });
                }
                all.into_iter().enumerate().filter(|(axis, _)| !axes.contains(axis)).map(|(_, size)| size).collect()
            }
            "array.apply" => return super::gufunc::infer(self, op),
            "array.assign" => {
                let pairs = input().into_iter().zip(self.sizes(op.operand(1)).to_vec());
                return pairs.for_each(|(one, other)| self.equate(one, other, op));
            }
            name if super::sparse::is_sparse_op(name) => {
                op.blocks().into_iter().flat_map(|block| block.body()).for_each(|inner| self.infer(inner));
                return super::sparse::infer(self, op);
            }
            // What holds other ops, and yields its results.
            _ => {
                op.body().body().into_iter().for_each(|inner| self.infer(inner));
                for (result, yielded) in op.results().into_iter().zip(op.body().yielded()) {
                    self.set_sizes(result, self.sizes(yielded).to_vec());
                }
                return;
            }
        };
        self.set_sizes(op.result(), sizes);
    }

    fn broadcast(&mut self, map: Op<'m>) -> Vec<Size> {
        let exact = map.attr("exact").and_then(|axis| axis.as_int());
        let mut sizes: Vec<Option<Size>> = vec![None; map.result().rank()];
        for (operand, axes) in map.mapped() {
            for (size, axis) in self.sizes(operand).to_vec().into_iter().zip(axes) {
                match axis {
                    None => self.equate(size, Size::ONE, map),
                    Some(axis) if size == Size::ONE && exact != Some(axis as i128) => {}
                    Some(axis) => self.equate(sizes[axis].get_or_insert(size.clone()).clone(), size, map),
                }
            }
        }
        sizes.into_iter().map(|size| size.unwrap_or(Size::ONE)).collect()
    }

    /// Has each call check that two sizes are equal, for the sake of `op`.
    pub fn equate(&mut self, one: Size, other: Size, op: Op<'m>) {
        if !self.are_equal(&one, &other) {
            self.equals.insert(self.canonical(&other).clone(), self.canonical(&one).clone());
            self.checks.push(Check::Equal { sizes: [one, other], place: place_of(op) });
        }
    }

    pub fn are_equal(&self, one: &Size, other: &Size) -> bool {
        self.canonical(one) == self.canonical(other)
    }

    fn canonical<'a>(&'a self, size: &'a Size) -> &'a Size {
        std::iter::successors(Some(size), |size| self.equals.get(size)).last().unwrap_or(size)
    }

    pub fn sizes(&self, value: Value<'m>) -> &[Size] {
        &self.sizes[&value]
    }

    pub fn set_sizes(&mut self, value: Value<'m>, sizes: Vec<Size>) {
        self.sizes.insert(value, sizes);
    }

    pub fn is_unit(&self, value: Value<'m>, axis: usize) -> bool {
        self.sizes(value)[axis] == Size::ONE
    }

    /// C order, unless another has been set.
    pub fn order(&self, value: Value<'m>) -> Order {
        self.orders.borrow().get(&value).cloned().unwrap_or_else(|| self.c_order(value))
    }

    pub fn c_order(&self, value: Value<'m>) -> Order {
        Order { axes: (0..value.rank()).filter(|&axis| !self.is_unit(value, axis)).collect(), dense: true }
    }

    pub fn set_order(&self, value: Value<'m>, order: Order) {
        self.orders.borrow_mut().insert(value, order);
    }

    /// Whether the example's shapes match. If not, nothing else here means much.
    pub fn is_consistent(&self) -> bool {
        self.checks.iter().all(|check| match check {
            Check::Equal { sizes: [one, other], .. } => one.of(&self.examples) == other.of(&self.examples),
            _ => true,
        })
    }

    /// Asks the example, and assumes its answer.
    pub fn at_most(&self, size: &Size, limit: usize) -> bool {
        let holds = size.of(&self.examples) <= limit as u64;
        self.assume(Assumption::AtMost { size: size.clone(), limit: limit as u64, holds });
        holds
    }

    /// Asks the example, and assumes its answer.
    pub fn is_multiple(&self, size: &Size, of: usize) -> bool {
        let holds = size.of(&self.examples).is_multiple_of(of as u64);
        self.assume(Assumption::Multiple { size: size.clone(), of: of as u64, holds });
        holds
    }

    /// The least power of two that `size` does not exceed, or else `most`, which is one.
    pub fn power_above(&self, size: &Size, most: usize) -> usize {
        let power = (size.of(&self.examples).min(most as u64) as usize).next_power_of_two();
        for limit in [power / 2, power].into_iter().filter(|limit| (1..most).contains(limit)) {
            self.at_most(size, limit);
        }
        power
    }

    fn assume(&self, assumption: Assumption) {
        let is_idle = matches!(&assumption, Assumption::AtMost { size: Size::Fixed(_), .. })
            || matches!(&assumption, Assumption::Multiple { of: 1, .. });
        if !is_idle && !self.assumptions.borrow().contains(&assumption) {
            self.assumptions.borrow_mut().push(assumption);
        }
    }
}

fn examples_of(function: Op<'_>) -> Result<Vec<Example>> {
    let ((signature, _), given) = (flat_signature(function)?, function.array_entry()?.examples);
    let ranks = signature.args.iter().map(|arg| if let ArgType::Array(array) = arg { array.rank } else { 0 });
    if given.is_empty() {
        let usual = |rank| Example {
            shape: vec![USUAL_EXTENT; rank],
            order: Order { axes: (0..rank).collect(), dense: true },
            count: USUAL_EXTENT as u64,
        };
        let mut examples: Vec<_> = ranks.map(usual).collect();
        let sparse = parameters(function).filter(|(argument, _)| matches!(argument.ty(), Type::Csr { .. }));
        sparse.for_each(|(_, offsets)| examples[offsets].shape[0] += 1);
        return Ok(examples);
    }
    let is_whole = |Example { shape, order, .. }: &Example| {
        let long = || (0..shape.len()).filter(|&axis| shape[axis] != 1);
        long().count() == order.axes.len() && long().all(|axis| order.axes.contains(&axis))
    };
    if !given.iter().map(|example| example.shape.len()).eq(ranks) || !given.iter().all(is_whole) {
        return Err(function.location().error("this function's `examples` do not fit its arguments"));
    }
    Ok(given)
}
