//! Simplifies `if` and `for`. Every `num` op is total, so a cheap one may run whether or not its branch is taken.

use kdrv_dialects::{Block, Builder, Effect, Op, Scalar, Value, View};

use super::cost;

/// The most work that is done needlessly to save a branch.
const MAX_SPECULATED: usize = 16;

/// Whether `op` was replaced.
pub fn rewrite<'m>(op: Op<'m>, view: View<'m>) -> bool {
    match view {
        View::If(condition) => {
            take_known_arm(op, condition)
                || to_selects(op, condition)
                || drop_needless_results(op, condition)
                || round_in_arms(op, condition)
                || put_work_first(op, condition)
                || merge_nested(op, condition)
                || follow_flag(op, condition)
        }
        View::For { .. } => {
            bypass_invariants(op);
            false
        }
        _ => false,
    }
}

fn take_known_arm<'m>(op: Op<'m>, condition: Value<'m>) -> bool {
    let Some(holds) = condition.int() else { return false };
    let arm = op.regions()[usize::from(holds == 0)];
    arm.into_iter().flat_map(Block::body).for_each(|inner| inner.move_before(op));
    op.replace_with(&arm.map(Block::yielded).unwrap_or_default());
    true
}

fn can_speculate(ops: &[Op<'_>]) -> bool {
    ops.iter().all(|op| op.own_effect() == Effect::Pure && op.regions().is_empty())
        && ops.iter().map(|&op| cost(op)).sum::<usize>() <= MAX_SPECULATED
}

fn to_selects<'m>(op: Op<'m>, condition: Value<'m>) -> bool {
    let arms = op.blocks();
    let inner: Vec<_> = arms.iter().flat_map(|arm| arm.body()).collect();
    if !can_speculate(&inner) {
        return false;
    }
    inner.into_iter().for_each(|inner| inner.move_before(op));
    let select = |position: usize| {
        Builder::before(op).select(condition, arms[0].yielded()[position], arms[1].yielded()[position])
    };
    op.replace_with(&(0..op.results().len()).map(select).collect::<Vec<_>>());
    true
}

/// Drops each result that is unused, or that chooses between two values that were there before.
fn drop_needless_results<'m>(op: Op<'m>, condition: Value<'m>) -> bool {
    let (arms, results) = (op.blocks(), op.results());
    let mut kept = Vec::new();
    for (position, &result) in results.iter().enumerate().filter(|(_, result)| result.is_used()) {
        let choices = [0, 1].map(|arm| arms[arm].yielded()[position]);
        if choices.iter().all(|choice| choice.constant().is_some() || !choice.is_defined_inside(op)) {
            let inner_constants = choices.iter().filter(|choice| choice.is_defined_inside(op));
            inner_constants.filter_map(|choice| choice.defining_op()).for_each(|constant| constant.move_before(op));
            result.replace_with(Builder::before(op).select(condition, choices[0], choices[1]));
        } else {
            kept.push(position);
        }
    }
    if kept.len() == results.len() {
        return false;
    }
    let [then, otherwise] = [0, 1].map(|arm| {
        let yielded = reopen(arms[arm]);
        kept.iter().map(|&position| yielded[position]).collect::<Vec<_>>()
    });
    let new = Builder::before(op).if_(condition, (arms[0], &then), (arms[1], &otherwise));
    kept.iter().zip(new).for_each(|(&position, value)| results[position].replace_with(value));
    op.erase();
    true
}

/// `float32(x[i] if c else 0)` rounds in each arm, where it undoes the widening that gave the arms one type.
fn round_in_arms<'m>(op: Op<'m>, condition: Value<'m>) -> bool {
    let (arms, results) = (op.blocks(), op.results());
    let is_rounding =
        |user: &Op<'_>| matches!(user.view(), View::Cast(_)) && user.result().scalar() == Some(Scalar::F32);
    let is_only_rounded = |result: &Value<'_>| {
        result.scalar() == Some(Scalar::F64) && result.is_used() && result.users().iter().all(is_rounding)
    };
    let Some(position) = results.iter().position(is_only_rounded) else { return false };
    let [then, otherwise] = [0, 1].map(|arm| {
        let mut yielded = reopen(arms[arm]);
        yielded[position] = Builder::at_end(arms[arm], op.location()).cast(yielded[position], Scalar::F32);
        yielded
    });
    let new = Builder::before(op).if_(condition, (arms[0], &then), (arms[1], &otherwise));
    results[position].users().into_iter().for_each(|rounding| rounding.replace_with(&[new[position]]));
    op.replace_with(&new);
    true
}

/// Removes the terminator of `block`, and gives its operands.
pub fn reopen(block: Block<'_>) -> Vec<Value<'_>> {
    let yielded = block.yielded();
    block.terminator().into_iter().for_each(Op::erase);
    yielded
}

/// `if c: pass / else: work` becomes `if not c: work`.
fn put_work_first<'m>(op: Op<'m>, condition: Value<'m>) -> bool {
    let [then, otherwise] = op.blocks()[..] else { return false };
    if !op.results().is_empty() || !then.body().is_empty() {
        return false;
    }
    let b = Builder::before(op);
    b.when(b.not(condition), |b| otherwise.body().into_iter().for_each(|inner| b.take(inner)));
    op.erase();
    true
}

/// `if a: if b: work` becomes `if a & b: work`.
fn merge_nested<'m>(op: Op<'m>, condition: Value<'m>) -> bool {
    let inside = op.body().body();
    let Some((&inner, before)) = inside.split_last() else { return false };
    if !is_guard(op) || !is_guard(inner) || !can_speculate(before) {
        return false;
    }
    inside.iter().for_each(|inner| inner.move_before(op));
    inner.set_operands(&[Builder::before(inner).and(condition, inner.operand(0))]);
    op.erase();
    true
}

/// `if (b if a else False): work` becomes `if a: if b: work`, which is how `a and b` arrives when `b` loads.
fn follow_flag<'m>(op: Op<'m>, condition: Value<'m>) -> bool {
    let Some(first) = condition.defining_op().filter(|first| first.name() == "scf.if" && first.next() == Some(op))
    else {
        return false;
    };
    let [then, otherwise] = first.blocks()[..] else { return false };
    let is_false_otherwise =
        otherwise.body().iter().all(|op| op.effect() == Effect::Pure) && otherwise.yielded()[0].int() == Some(0);
    if !is_guard(op) || first.results().len() > 1 || condition.users().len() > 1 || !is_false_otherwise {
        return false;
    }
    let (outer, flag) = (first.operand(0), reopen(then)[0]);
    // The caller's cursor is on `first`, so it stays, as an `if` that is now dead.
    Builder::before(op).when(outer, |b| then.ops().into_iter().for_each(|inner| b.take(inner)));
    let Some(nested) = first.next() else { return false };
    op.set_operands(&[flag]);
    nested.body().terminator().into_iter().for_each(|end| op.move_before(end));
    let b = Builder::at_end(then, first.location());
    b.effect("scf.yield", &[b.bool(false)], &[]);
    true
}

/// An `if` with no results and no `else`.
fn is_guard(op: Op<'_>) -> bool {
    op.name() == "scf.if" && op.blocks()[1..].iter().all(|arm| arm.body().is_empty()) && op.results().is_empty()
}

/// A value that a loop passes on unchanged is the one that it started with.
fn bypass_invariants(op: Op<'_>) {
    let body = op.body();
    let carried = op.operands().into_iter().rev().zip(body.arguments().into_iter().rev());
    for ((start, argument), (next, result)) in
        carried.zip(body.yielded().into_iter().rev().zip(op.results().into_iter().rev()))
    {
        if next == argument || next == start {
            argument.replace_with(start);
            result.replace_with(start);
        }
    }
}
