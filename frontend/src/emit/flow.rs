//! Turns `break`, `continue` and `return` into predicates, so that control flow stays structured.
//!
//! A piece of code gives a [`Flow`]: one path for each way out of it, with a flag that says whether it was taken and
//! with variables of its own. What follows runs under the flag of the path that falls through. Since paths are kept
//! apart until they really meet, a type assigned before a `break` never widens the rest of the loop.

use std::collections::BTreeSet;

use kdrv_dialects::{self as ir, Block, Diagnostic, Op, Scalar};

use super::value::{Leaf, Number, Shape, Value};
use super::{Emitter, Result, Variables};
use crate::syntax::{BinOp, Name, Range, with_stack};

/// The variable that holds the value of a `return`, or of an arm of a conditional expression.
pub const RESULT: &str = "<result>";

/// Passes recurse into regions.
const MAX_DEPTH: usize = 200;

/// An arm of up to this many cheap ops runs unconditionally, and its results are selected.
const MAX_SPECULATED: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Next,
    Continue,
    Break,
    Return,
}

/// Where the end of a block leads.
#[derive(Clone, Copy)]
pub enum Tail {
    /// To whatever follows this statement.
    After(Range),
    Continue,
    Return,
}

#[derive(Clone)]
pub struct Path<'m> {
    pub exit: Exit,
    /// `None` in at most one path of a flow, which is taken when no other is.
    pub taken: Option<Number<'m>>,
    pub variables: Variables<'m>,
}

/// The ways out of a piece of code, of which exactly one is taken. An endless loop has none.
#[derive(Clone, Default)]
pub struct Flow<'m>(pub Vec<Path<'m>>);

/// Code in a block that no op holds yet.
pub struct Arm<'m> {
    pub block: Block<'m>,
    pub flow: Flow<'m>,
}

impl<'m> Flow<'m> {
    pub fn only(exit: Exit, variables: Variables<'m>) -> Self {
        Self(vec![Path { exit, taken: None, variables }])
    }

    pub fn path(&self, exit: Exit) -> Option<&Path<'m>> {
        self.0.iter().find(|path| path.exit == exit)
    }

    pub fn result(&self, exit: Exit) -> Option<Value<'m>> {
        self.path(exit)?.variables.get(RESULT).cloned()
    }

    /// The flow where `exit` is known not to have been taken.
    pub fn without(&self, exit: Exit) -> Self {
        let mut paths: Vec<_> = self.0.iter().filter(|path| path.exit != exit).cloned().collect();
        if let [only] = &mut paths[..] {
            only.taken = None;
        }
        Self(paths)
    }
}

/// Whether `op` only computes its results.
pub fn is_pure(op: Op<'_>) -> bool {
    op.name().starts_with("num.")
        || matches!(op.name(), "simt.index" | "simt.extent" | "simt.stride" | "simt.wrap_index" | "simt.view")
}

fn is_cheap(block: Block<'_>) -> bool {
    let mut ops = block.ops();
    ops.retain(|op| op.name() != "num.constant");
    let is_cheap = |op: &Op| match op.name() {
        "num.math" | "num.powi" | "num.div" => false,
        "num.floordiv" | "num.mod" => {
            op.result().scalar().is_some_and(Scalar::is_integer)
                && op.operand(1).defining_op().is_some_and(|divisor| divisor.name() == "num.constant")
        }
        _ => is_pure(*op),
    };
    ops.len() <= MAX_SPECULATED && ops.iter().all(is_cheap)
}

/// A value in each arm of a branch. `None` is one that will not be used.
type Choice<'m> = [Option<Leaf<'m>>; 2];

impl<'m> Emitter<'_, 'm> {
    /// Does `work` at the end of `block`, leaving the current block and variables as they are.
    pub(super) fn inside<T>(&mut self, block: Block<'m>, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_DEPTH {
            let message = format!("branches and early exits nest over {MAX_DEPTH} deep here");
            return Err(self.error(message).with_help("look the values up in a tuple or an array instead").into());
        }
        let (outer, variables) = (std::mem::replace(&mut self.block, block), self.variables.clone());
        self.depth += 1;
        let result = with_stack(|| work(self));
        self.depth -= 1;
        (self.block, self.variables) = (outer, variables);
        result
    }

    pub(super) fn arm(&mut self, work: impl FnOnce(&mut Self) -> Result<Flow<'m>>) -> Result<Arm<'m>> {
        let block = self.unit.module.block(&[]);
        Ok(Arm { block, flow: self.inside(block, work)? })
    }

    /// Whether `flow` left by `exit`.
    pub(super) fn taken(&self, flow: &Flow<'m>, exit: Exit) -> Number<'m> {
        match flow.path(exit) {
            None => Number::bool(false),
            Some(Path { taken: Some(taken), .. }) => *taken,
            Some(_) => self.not(self.avoided(flow, exit)),
        }
    }

    /// Whether `flow` left by another way than `exit`.
    pub(super) fn avoided(&self, flow: &Flow<'m>, exit: Exit) -> Number<'m> {
        match flow.path(exit) {
            Some(Path { taken: None, .. }) => {
                let others = flow.0.iter().filter_map(|path| path.taken);
                others.fold(Number::bool(false), |any, other| self.logical(BinOp::Or, any, other))
            }
            _ => self.not(self.taken(flow, exit)),
        }
    }

    /// Runs `rest` where `flow` falls through.
    pub(super) fn sequence(
        &mut self,
        flow: Flow<'m>,
        rest: impl FnOnce(&mut Self) -> Result<Flow<'m>>,
    ) -> Result<Flow<'m>> {
        let Some(next) = flow.path(Exit::Next) else { return Ok(flow) };
        self.variables = next.variables.clone();
        self.branch(self.avoided(&flow, Exit::Next), |_| Ok(flow.without(Exit::Next)), rest)
    }

    /// Runs one of two pieces of code. The other is not even typed if the condition is a constant.
    pub(super) fn branch(
        &mut self,
        condition: Number<'m>,
        then: impl FnOnce(&mut Self) -> Result<Flow<'m>>,
        otherwise: impl FnOnce(&mut Self) -> Result<Flow<'m>>,
    ) -> Result<Flow<'m>> {
        match condition.leaf.as_bool() {
            Some(true) => then(self),
            Some(false) => otherwise(self),
            None => {
                let arms = [self.arm(then)?, self.arm(otherwise)?];
                self.join(condition, arms)
            }
        }
    }

    /// Evaluates one of two expressions.
    pub(super) fn choose(
        &mut self,
        condition: Number<'m>,
        then: impl FnOnce(&mut Self) -> Result<Value<'m>>,
        otherwise: impl FnOnce(&mut Self) -> Result<Value<'m>>,
    ) -> Result<Value<'m>> {
        let giving = |this: &mut Self, value: Result<Value<'m>>| {
            let mut variables = this.variables.clone();
            variables.extend(this.defer(value)?.map(|value| (RESULT.into(), value)));
            Ok(Flow::only(Exit::Next, variables))
        };
        let flow = self.branch(
            condition,
            |this| {
                let value = then(this);
                giving(this, value)
            },
            |this| {
                let value = otherwise(this);
                giving(this, value)
            },
        )?;
        self.variables = flow.0.into_iter().flat_map(|path| path.variables).collect();
        let unset = || super::Failure::Unset(self.deferred.clone().unwrap_or_default());
        self.variables.remove(RESULT).ok_or_else(unset)
    }

    /// Makes a branch of two arms, and unifies the paths that leave them by the same exit.
    pub(super) fn join(&mut self, condition: Number<'m>, arms: [Arm<'m>; 2]) -> Result<Flow<'m>> {
        let exits: BTreeSet<Exit> = arms.iter().flat_map(|arm| &arm.flow.0).map(|path| path.exit).collect();
        let (mut choices, mut plans) = (Vec::new(), Vec::new());
        for (position, &exit) in exits.iter().enumerate() {
            let is_flagged = position > 0;
            if is_flagged {
                choices.push(self.in_each(&arms, |this, side| Ok(Some(this.taken(&arms[side].flow, exit).leaf)))?);
            }
            let paths = arms.each_ref().map(|arm| arm.flow.path(exit));
            let names: BTreeSet<&Name> = paths.iter().flatten().flat_map(|path| path.variables.keys()).collect();
            let mut shapes = Vec::new();
            for name in names {
                let values = paths.map(|path| path.and_then(|path| path.variables.get(name)));
                let met = values[0].zip(values[1]).map(|(a, b)| self.adapted_pair(a, b).map(Some));
                let shape = match met
                    .unwrap_or(values.map(Option::<&Value>::cloned))
                    .map(|value| value.as_ref().map(Value::shape))
                {
                    [Some(a), Some(b)] => a.unify(&b).ok_or_else(|| self.mismatch(name, exit, &a, &b))?,
                    [a, b] => a.or(b).expect("one of the paths has the name"),
                };
                let leaves = self.in_each(&arms, |this, side| match (paths[side], values[side]) {
                    (_, Some(value)) => Ok(this.convert(value, &shape).leaves()),
                    (Some(_), None) => Ok(this.zero(&shape).leaves()),
                    (None, None) => Ok(Vec::new()),
                })?;
                choices.extend((0..shape.types().len()).map(|k| leaves.each_ref().map(|side| side.get(k).copied())));
                shapes.push((name.clone(), shape));
            }
            plans.push((exit, is_flagged, shapes));
        }
        let mut leaves = self.merge(condition, arms.map(|arm| arm.block), &choices).into_iter();
        let paths = plans.into_iter().map(|(exit, is_flagged, shapes)| {
            let taken = if is_flagged { leaves.next().map(|leaf| Number { ty: Scalar::Bool, leaf }) } else { None };
            let variables = shapes.into_iter().map(|(name, shape)| (name, shape.assemble(&mut leaves))).collect();
            Path { exit, taken, variables }
        });
        Ok(Flow(paths.collect()))
    }

    fn in_each<T>(&mut self, arms: &[Arm<'m>; 2], work: impl Fn(&Self, usize) -> Result<T>) -> Result<[T; 2]> {
        let outer = self.block;
        let [first, second] = [0, 1].map(|side| {
            self.block = arms[side].block;
            work(self, side)
        });
        self.block = outer;
        Ok([first?, second?])
    }

    /// Puts the two blocks under `condition`, and gives the value of each choice after them.
    fn merge(&self, condition: Number<'m>, blocks: [Block<'m>; 2], choices: &[Choice<'m>]) -> Vec<Leaf<'m>> {
        let b = self.b();
        // An arm that only returns is set apart, so that what is left has the shape of a plain guard.
        for (side, block) in blocks.into_iter().enumerate() {
            if let [exit] = block.ops()[..]
                && exit.name() == "simt.exit"
                && exit.attr("redundant").is_some()
            {
                let taken = if side == 0 { condition } else { self.not(condition) };
                b.when(taken.emit(b), |b| b.take(exit));
            }
        }
        if blocks.into_iter().all(is_cheap) {
            blocks.into_iter().flat_map(Block::ops).for_each(|op| b.take(op));
            let selected = choices.iter().filter_map(|choice| match *choice {
                [Some(then), Some(otherwise)] => Some(self.select(condition, then, otherwise)),
                [then, otherwise] => then.or(otherwise),
            });
            return selected.collect();
        }
        let is_empty = blocks.map(|block| block.first_op().is_none());
        let mut yielded: [Vec<ir::Value>; 2] = Default::default();
        let mut settled = Vec::new();
        for choice in choices {
            let is_local = (0..2).any(|side| choice[side].is_some_and(|leaf| leaf.is_local_to(blocks[side])));
            settled.push(match *choice {
                [Some(only), None] | [None, Some(only)] if !is_local => Some(only),
                [Some(then), Some(otherwise)] if !is_local && (then.is(otherwise) || then.ty() == ir::Type::BOOL) => {
                    Some(self.select(condition, then, otherwise))
                }
                [then, otherwise] => {
                    let ty = then.or(otherwise).expect("a choice has a value in some arm").ty();
                    for side in 0..2 {
                        let leaf = choice[side].unwrap_or_else(|| self.filler(ty));
                        yielded[side].push(leaf.emit(b.inside(blocks[side])));
                    }
                    None
                }
            });
        }
        let [then, otherwise] = [0, 1].map(|side| (blocks[side], &yielded[side][..]));
        let results = match is_empty {
            [true, _] => b.if_(self.not(condition).emit(b), otherwise, then),
            _ => b.if_(condition.emit(b), then, otherwise),
        };
        let mut results = results.into_iter().map(Leaf::Ir);
        settled.into_iter().filter_map(|leaf| leaf.or_else(|| results.next())).collect()
    }

    /// One of two leaves of one type.
    pub(super) fn select(&self, condition: Number<'m>, then: Leaf<'m>, otherwise: Leaf<'m>) -> Leaf<'m> {
        let flag = |leaf| Number { ty: Scalar::Bool, leaf };
        match (condition.leaf.as_bool(), then.as_bool(), otherwise.as_bool()) {
            _ if then.is(otherwise) => then,
            (Some(holds), ..) => [otherwise, then][usize::from(holds)],
            (_, _, Some(false)) => self.logical(BinOp::And, condition, flag(then)).leaf,
            (_, Some(true), _) => self.logical(BinOp::Or, condition, flag(otherwise)).leaf,
            (_, Some(false), _) => self.logical(BinOp::And, self.not(condition), flag(otherwise)).leaf,
            _ if then.ty().array().is_some() => {
                let b = self.b();
                Leaf::Ir(b.if_else(condition.emit(b), |b| vec![then.emit(b)], |b| vec![otherwise.emit(b)])[0])
            }
            _ => {
                let b = self.b();
                Leaf::Ir(b.select(condition.emit(b), then.emit(b), otherwise.emit(b)))
            }
        }
    }

    pub(super) fn mismatch(&self, name: &str, exit: Exit, a: &Shape, b: &Shape) -> Diagnostic {
        let (subject, help) = match (name, exit) {
            (RESULT, Exit::Return) => {
                (format!("`{}` returns", self.function.name()), "return the same kind of value everywhere")
            }
            (RESULT, _) => ("this is".into(), "give both alternatives the same kind of value"),
            _ => (format!("`{name}` is"), "give it the same kind of value on both, or use two variables"),
        };
        self.error(format!("{subject} {a} on one path and {b} on another, and no type holds both")).with_help(help)
    }
}
