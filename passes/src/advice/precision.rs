//! Finds `float64` arithmetic on narrower data.
//!
//! Ops that pass doubles to each other form a *web*. One that reads or writes an array of doubles is taken to be meant.
//! Any other is reported once, with what brought the doubles in.

use std::collections::{BTreeSet, HashSet};

use kdrv_dialects::{Const, Op, Scalar, Value, View};

use super::Advice;
use crate::kernel::Kernel;

const MAX_CAUSES: usize = 3;

pub fn needless_doubles(kernel: &Kernel<'_>) -> Vec<Advice> {
    let (mut seen, mut advice) = (HashSet::new(), Vec::new());
    for first in kernel.body().walk().into_iter().filter(|&op| is_double_arithmetic(op)) {
        if seen.insert(first) {
            advice.extend(judge(kernel, &web_from(first, &mut seen)));
        }
    }
    advice
}

fn is_double(value: &Value<'_>) -> bool {
    matches!(value.scalar(), Some(Scalar::F64 | Scalar::C128))
}

fn is_double_arithmetic(op: Op<'_>) -> bool {
    matches!(op.view(), View::Binary(..) | View::Fma(..) | View::Math(_) | View::Powi(..)) && is_double(&op.result())
}

/// The doubles that an op takes. A branch or a loop also takes what its blocks yield.
fn inputs(op: Op<'_>) -> Vec<Value<'_>> {
    let yielded = op.blocks().into_iter().flat_map(|block| block.yielded());
    op.operands().into_iter().chain(yielded).filter(is_double).collect()
}

/// The web of `first`, which comes first in it. Constants and parameters are shared, so they join nothing.
fn web_from<'m>(first: Op<'m>, seen: &mut HashSet<Op<'m>>) -> Vec<Op<'m>> {
    let (mut web, mut pending) = (Vec::new(), vec![first]);
    while let Some(op) = pending.pop() {
        let sources = inputs(op).into_iter().filter(|value| value.constant().is_none());
        let sources = sources.filter_map(|value| value.defining_op().or(value.block().parent_op()));
        let outputs = op.results().into_iter().chain(op.blocks().into_iter().flat_map(|block| block.arguments()));
        let users = (outputs.filter(is_double).flat_map(Value::users))
            .filter_map(|user| if user.next().is_none() { user.parent_op() } else { Some(user) });
        pending.extend(sources.chain(users).filter(|&other| other.name() != "simt.kernel" && seen.insert(other)));
        web.push(op);
    }
    web
}

fn judge<'m>(kernel: &Kernel<'m>, web: &[Op<'m>]) -> Option<Advice> {
    if web.iter().any(|op| op.operands().iter().any(|operand| operand.ty().array().is_some())) {
        return None;
    }
    let casts = web.iter().filter(|op| matches!(op.view(), View::Cast(_)));
    let is_narrow =
        |ty: &Scalar| *ty == Scalar::C64 || (2..=4).contains(&ty.bytes()) && ty.is_float() || ty.bits() <= 16;
    let types = casts.flat_map(|cast| [cast.operand(0), cast.result()]).filter_map(Value::scalar);
    let data = types.filter(|&ty| ty != Scalar::Bool).filter(is_narrow).max_by_key(|ty| ty.bytes())?;

    let mut causes = Vec::new();
    for cause in web.iter().flat_map(|&op| inputs(op)).filter_map(|value| cause(kernel, value)) {
        if !causes.contains(&cause) && causes.len() < MAX_CAUSES {
            causes.push(cause);
        }
    }
    let mut message = format!("this computes in float64 on {} data", data.name());
    match causes.split_last() {
        None => {}
        Some((only, [])) => message += &format!(", because of {only}"),
        Some((last, others)) => message += &format!(", because of {} and {last}", others.join(", ")),
    }
    let here = web[0].location().span().unwrap_or_default();
    let spans = web.iter().filter(|&&op| is_double_arithmetic(op)).filter_map(|op| op.location().span());
    let others: BTreeSet<_> = spans.filter(|span| span.file == here.file).map(|span| span.line).collect();
    let others: Vec<_> = others.into_iter().filter(|&line| line != here.line).map(|line| line.to_string()).collect();
    match &others[..] {
        [] => {}
        [line] => message += &format!(" (line {line} too)"),
        lines => message += &format!(" (lines {} too)", lines.join(", ")),
    }
    let has_literal = web.iter().flat_map(|&op| inputs(op)).any(|value| value.constant().is_some());
    let help = match has_literal && !kernel.entry.options.weak_literals {
        true => "if float32 is precise enough, convert with `float32()`, or give `cuda.jit` `literals=\"weak\"`",
        false => "if float32 is precise enough, convert with `float32()`",
    };
    Some(Advice::at(web[0], message, help))
}

/// How the source spells a value that makes its users doubles.
fn cause<'m>(kernel: &Kernel<'m>, value: Value<'m>) -> Option<String> {
    match value.view() {
        // A subtraction may have been folded into its sign.
        View::Constant(Const::Float(number)) => Some(format!("the constant {:?}", number.abs())),
        View::Cast(whole) => {
            let ty = whole.scalar().filter(|ty| ty.is_integer() && ty.bits() >= 32)?;
            Some(format!("an operand of type {}", ty.name()))
        }
        _ if value.defining_op().is_none() && value.block() == kernel.body() => {
            kernel.entry.parameters.get(value.position()).map(|name| format!("the argument `{name}`"))
        }
        _ => None,
    }
}
