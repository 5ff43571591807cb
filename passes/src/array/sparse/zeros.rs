//! Finds the arrays that follow a sparse pattern: away from its entries they are 0, or at least simple.
//!
//! With `X` and `Y` sparse, `D` dense and `v` a row:
//!
//! | Array | Pattern | Elsewhere |
//! |---|---|---|
//! | `sin(X)`, `X * D`, `X * Y` | `X` | 0 |
//! | `X + Y` | The union | 0 |
//! | `exp(X)` | `X` | One value |
//! | `X - v` | `X` | Varies along axis 1 |
//! | `X + D` | `X` | Varies along both axes, which is of no use |

use std::collections::HashMap;

use kdrv_dialects::{Aggregate, Op, Value};

use super::fold::{Known, ZERO, divisors, evaluate};
use super::is_csr;
use crate::array::shapes::Shapes;

#[derive(Clone)]
pub struct Sparsity<'m> {
    /// The arguments whose union is the pattern, in order.
    pub patterns: Vec<Value<'m>>,
    /// The array's axis along the pattern's rows, and that along its columns.
    pub axes: [usize; 2],
    pub is_zero_elsewhere: bool,
    /// The axes along which the cells that are not stored may differ.
    varies: Vec<usize>,
}

pub struct Zeros<'a, 'm> {
    shapes: &'a Shapes<'m>,
    sparse: HashMap<Value<'m>, Sparsity<'m>>,
    /// The value of every cell, or of every cell away from the array's pattern.
    fills: HashMap<Value<'m>, Known>,
}

/// The positions of the operands whose missing cells make a map's cell 0, given which operands are sparse.
pub fn absorbing(map: Op<'_>, is_sparse: impl Fn(usize) -> bool) -> Vec<usize> {
    let sparse: Vec<_> = (0..map.operands().len()).filter(|&at| map.has_attr("product") && is_sparse(at)).collect();
    let divisors = if sparse.is_empty() { Vec::new() } else { divisors(map) };
    // 0 / 0 is NaN, in SciPy too.
    if sparse.iter().any(|&at| divisors[at]) { Vec::new() } else { sparse }
}

impl<'a, 'm> Zeros<'a, 'm> {
    pub fn of(shapes: &'a Shapes<'m>, function: Op<'m>) -> Self {
        let mut zeros = Zeros { shapes, sparse: HashMap::new(), fills: HashMap::new() };
        for matrix in function.body().arguments().into_iter().filter(|&argument| is_csr(argument)) {
            let own = Sparsity { patterns: vec![matrix], axes: [0, 1], is_zero_elsewhere: true, varies: Vec::new() };
            zeros.sparse.insert(matrix, own);
            zeros.fills.insert(matrix, ZERO);
        }
        for map in function.body().body().into_iter().filter(|op| op.name() == "array.map") {
            let (sparsity, fill) =
                zeros.of_product(map).map_or_else(|| zeros.of_map(map), |own| (Some(own), Some(ZERO)));
            zeros.sparse.extend(sparsity.map(|sparsity| (map.result(), sparsity)));
            zeros.fills.extend(fill.map(|fill| (map.result(), fill)));
        }
        zeros
    }

    pub fn sparsity(&self, value: Value<'m>) -> Option<&Sparsity<'m>> {
        self.sparse.get(&value)
    }

    /// The sparsity of an array that is 0 away from its pattern.
    pub fn kept(&self, value: Value<'m>) -> Option<&Sparsity<'m>> {
        self.sparsity(value).filter(|sparsity| sparsity.is_zero_elsewhere)
    }

    /// The operands whose missing cells make a map's cell 0.
    pub fn factors(&self, map: Op<'m>) -> Vec<usize> {
        absorbing(map, |at| self.kept(map.operand(at)).is_some())
    }

    /// The sparsity of an aggregate's input, if a pass over its entries can take the aggregate.
    pub fn of_aggregate(&self, op: Op<'m>) -> Option<&Sparsity<'m>> {
        let input = (op.name() == "array.reduce").then(|| op.operand(0))?;
        let (sparsity, along) = (self.sparsity(input)?, op.axes());
        let fits = input.rank() <= 3 && !along.is_empty() && along.iter().all(|axis| sparsity.axes.contains(axis));
        let is_even = !along.iter().any(|axis| sparsity.varies.contains(axis))
            && !sparsity.axes.iter().any(|&axis| self.shapes.is_unit(input, axis))
            && op.aggregate() != Aggregate::Prod;
        (fits && op.aggregate() != Aggregate::Custom && (sparsity.is_zero_elsewhere || is_even)).then_some(sparsity)
    }

    /// An operand's sparsity in the axes of the map's result, unless its pattern is repeated.
    fn aligned(&self, map: Op<'m>, at: usize) -> Option<Sparsity<'m>> {
        let (operand, places) = map.mapped().swap_remove(at);
        let own = self.sparsity(operand)?;
        let placed = |axis: usize| {
            places[axis].filter(|&place| self.shapes.is_unit(operand, axis) == self.shapes.is_unit(map.result(), place))
        };
        let varies = own.varies.iter().filter_map(|&axis| places[axis]).collect();
        Some(Sparsity { axes: [placed(own.axes[0])?, placed(own.axes[1])?], varies, ..own.clone() })
    }

    fn of_product(&self, map: Op<'m>) -> Option<Sparsity<'m>> {
        let factors = self.factors(map).into_iter().filter_map(|at| self.aligned(map, at));
        factors.min_by_key(|factor| (factor.axes[0] > factor.axes[1], factor.patterns.len()))
    }

    fn of_map(&self, map: Op<'m>) -> (Option<Sparsity<'m>>, Option<Known>) {
        let operands: Vec<_> = (0..map.operands().len()).map(|at| self.aligned(map, at)).collect();
        let axes = operands.iter().flatten().map(|operand| operand.axes).min();
        let (mut patterns, mut varies, mut cells) = (Vec::new(), Vec::new(), Vec::new());
        for ((operand, places), sparsity) in map.mapped().into_iter().zip(operands) {
            let sparsity = sparsity.filter(|sparsity| Some(sparsity.axes) == axes);
            let is_even = sparsity.is_some() || self.sparsity(operand).is_none();
            cells.push(self.fills.get(&operand).copied().filter(|_| is_even));
            if let Some(sparsity) = sparsity {
                patterns.extend(sparsity.patterns);
                varies.extend(sparsity.varies);
            } else {
                let long = (0..operand.rank()).filter(|&axis| !self.shapes.is_unit(operand, axis));
                varies.extend(long.filter_map(|axis| places[axis]));
            }
        }
        patterns.sort_by_key(|pattern| pattern.position());
        patterns.dedup();
        let fill = evaluate(map, &cells);
        let varies = if fill.is_some() { Vec::new() } else { varies };
        (axes.map(|axes| Sparsity { patterns, axes, is_zero_elsewhere: fill == Some(ZERO), varies }), fill)
    }
}
