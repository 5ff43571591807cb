//! Lifts each ticket out of the branches that lanes take one by one, so that the lanes draw theirs side by side.
//!
//! `if c: A; r = ticket; B` becomes `if c: A`, then `r = ticket if c else 0`, then `if c: B`. Nothing changes its order.

use kdrv_dialects::{Builder, Effect, Op, Value, View};

use super::lanes::{Control, Grouping, Lanes};
use crate::analysis::Analysis;
use crate::kernel::Kernel;
use crate::tune::atomics::is_ticket;

pub fn bring_into_step(kernel: &Kernel<'_>, grouping: &Grouping) {
    let tickets: Vec<_> = kernel.body().walk().into_iter().filter(|&op| is_ticket(op)).collect();
    if tickets.is_empty() {
        return;
    }
    let analysis = Analysis::of(kernel);
    let lanes = Lanes::new(&analysis, grouping.clone());
    let depths: Vec<_> = (tickets.iter())
        .map(|ticket| {
            ticket
                .ancestors()
                .take_while(|op| op.name() == "scf.if" && lanes.control(*op) == Control::Divergent)
                .count()
        })
        .collect();
    for (ticket, depth) in tickets.into_iter().zip(depths) {
        (0..depth).try_fold(ticket, |unit, _| lift(unit, ticket));
    }
    crate::simplify::drop_dead(kernel.body());
}

/// Moves `unit`, which is `ticket` or the `if` around it alone, to before the `if` that holds it.
fn lift<'m>(unit: Op<'m>, ticket: Op<'m>) -> Option<Op<'m>> {
    let (arm, branch) = (unit.parent_block(), unit.parent_op()?);
    let View::If(condition) = branch.view() else { return None };
    let b = Builder::before(branch);
    let mut earlier: Vec<_> = arm.ops().into_iter().take_while(|&op| op != unit).collect();
    earlier.retain(|&op| {
        let is_free = op.own_effect() == Effect::Pure
            && op.regions().is_empty()
            && !op.operands().iter().any(|operand| operand.is_defined_inside(branch));
        if is_free {
            b.take(op);
        }
        !is_free
    });
    let given: Vec<Value<'m>> = earlier.iter().flat_map(|op| op.results()).collect();
    let types = given.iter().map(|value| value.scalar()).collect::<Option<Vec<_>>>()?;

    let taken = if arm == branch.body() { condition } else { b.not(condition) };
    let (first, skipped) = (b.nested(&[]), b.nested(&[]));
    earlier.iter().for_each(|&op| first.take(op));
    let zeros: Vec<_> = types.into_iter().map(|ty| skipped.int(ty, 0)).collect();
    let outside = b.if_(taken, (first.block(), &given), (skipped.block(), &zeros));
    for op in branch.walk() {
        let outer = |operand| given.iter().position(|&value| value == operand).map_or(operand, |at| outside[at]);
        op.set_operands(&op.operands().into_iter().map(outer).collect::<Vec<_>>());
    }

    if unit != ticket {
        unit.set_operands(&[b.and(taken, unit.operand(0))]);
        b.take(unit);
        return Some(unit);
    }
    let (ty, users) = (ticket.result().scalar()?, ticket.result().users());
    let draw = |b: Builder<'m>| {
        b.take(ticket);
        ticket.results()
    };
    let drawn = b.if_else(taken, draw, |b| vec![b.int(ty, 0)])[0];
    for user in users {
        user.set_operands(
            &user
                .operands()
                .into_iter()
                .map(|operand| if operand == ticket.result() { drawn } else { operand })
                .collect::<Vec<_>>(),
        );
    }
    drawn.defining_op()
}
