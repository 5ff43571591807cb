//! Blocks, assignments and `if`.

use super::arrays::{Items, Place};
use super::call::Given;
use super::flow::{Arm, Exit, Flow, RESULT, Tail};
use super::value::{Number, Value};
use super::{Emitter, Result, Variables};
use crate::arguments::counted;
use crate::object::Object;
use crate::syntax::{BinOp, Expr, ExprKind, Range, Relation, Stmt, StmtKind};

impl<'m> Emitter<'_, 'm> {
    /// Compiles `block`, whose end leads to `tail`.
    pub(super) fn statements(&mut self, mut block: &[Stmt], tail: Tail) -> Result<Flow<'m>> {
        while let [stmt, rest @ ..] = block {
            self.step()?;
            let (flow, rest) = self.at(header(stmt), |this| this.statement(stmt, rest, tail))?;
            match flow {
                Some(mut flow) if flow.0.len() == 1 && flow.0[0].exit == Exit::Next && rest.is_some() => {
                    self.variables = flow.0.remove(0).variables;
                }
                Some(flow) => {
                    let Some(rest) = rest else { return Ok(flow) };
                    return self.at(header(stmt), |this| this.sequence(flow, |this| this.statements(rest, tail)));
                }
                None => {}
            }
            block = &block[1..];
        }
        self.leave(tail)
    }

    /// Gives the statement's flow, unless it simply falls through, and `rest`, unless the flow includes it.
    fn statement<'s>(
        &mut self,
        stmt: &Stmt,
        rest: &'s [Stmt],
        tail: Tail,
    ) -> Result<(Option<Flow<'m>>, Option<&'s [Stmt]>)> {
        let flow = match &stmt.kind {
            StmtKind::If { test, body, orelse } => {
                let (flow, rest) = self.if_statement(stmt.range, test, [body, orelse], rest, tail)?;
                return Ok((Some(flow), rest));
            }
            StmtKind::For { target, iter, body, orelse } => {
                let iterable = self.iterable(iter);
                let iterable = self.defer(iterable)?;
                iterable.map(|iterable| self.for_loop(stmt, target, &iterable, body, orelse)).transpose()?
            }
            StmtKind::While { test, body, orelse } => Some(self.while_loop(stmt, test, body, orelse)?),
            StmtKind::Break => Some(self.jump(Exit::Break)?),
            StmtKind::Continue => Some(self.jump(Exit::Continue)?),
            StmtKind::Return(value) => Some(self.return_statement(value.as_ref())?),
            StmtKind::Raise(exception) => Some(self.raise_statement(exception.as_ref())?),
            StmtKind::Assert { test, message } => Some(self.assert_statement(test, message.as_ref())?),
            _ => {
                let done = self.simple_statement(stmt);
                if self.defer(done)?.is_none() {
                    self.unset(stmt.targets());
                }
                None
            }
        };
        Ok((flow, Some(rest)))
    }

    fn simple_statement(&mut self, stmt: &Stmt) -> Result<()> {
        match &stmt.kind {
            StmtKind::Assign { targets, value } => {
                let value = match (&value.kind, &targets[..]) {
                    // A list that is stored or unpacked at once is never an object.
                    (ExprKind::List(_), [Expr { kind: ExprKind::Subscript(..) | ExprKind::Tuple(_), .. }]) => {
                        self.iterable(value)?
                    }
                    _ => self.expression(value)?,
                };
                targets.iter().try_for_each(|target| self.assign(target, value.clone()))
            }
            StmtKind::AugAssign { target, op, value } => self.update(target, *op, value),
            StmtKind::Expr(value) => self.expression(value).map(drop),
            StmtKind::Pass | StmtKind::Outer(_) => Ok(()),
            StmtKind::Delete(targets) => {
                let mut leaves = targets.iter().flat_map(Expr::target_leaves);
                if let Some(part) = leaves.find(|leaf| !matches!(leaf.kind, ExprKind::Name(_))) {
                    return Err(self.function.source.error(part.range, "a kernel can delete only a variable").into());
                }
                self.unset(targets);
                Ok(())
            }
            StmtKind::Def(def) => {
                let function = self.define(def)?;
                Ok(self.set_variable(&def.name, function)?)
            }
            StmtKind::Import(_) => {
                Err(self.error("a kernel cannot import").with_help("import at the top of the file").into())
            }
            StmtKind::Try { .. } => Err(self.error("a kernel cannot use `try`").into()),
            StmtKind::Class { .. } => Err(self.error("a kernel cannot define a class").into()),
            StmtKind::Other { what, .. } => Err(self.error(format!("a kernel cannot use {what}")).into()),
            _ => unreachable!("`statement` compiles control flow"),
        }
    }

    fn if_statement<'s>(
        &mut self,
        range: Range,
        test: &Expr,
        [body, orelse]: [&[Stmt]; 2],
        rest: &'s [Stmt],
        tail: Tail,
    ) -> Result<(Flow<'m>, Option<&'s [Stmt]>)> {
        let condition = self.condition(test)?;
        let (end, after) = if rest.is_empty() { (tail, None) } else { (Tail::After(range), Some(rest)) };
        if let Some(holds) = condition.leaf.as_bool() {
            return Ok((self.statements(if holds { body } else { orelse }, end)?, after));
        }
        let mut arms = [self.arm(|this| this.statements(body, end))?, self.arm(|this| this.statements(orelse, end))?];
        let falls_through = arms.each_ref().map(|arm| arm.flow.path(Exit::Next).is_some());
        if after.is_none() || falls_through[0] == falls_through[1] {
            return Ok((self.join(condition, arms)?, after));
        }
        // A guard: what follows belongs to the one arm that reaches it, and needs no flag.
        let Arm { block, flow } = &mut arms[usize::from(falls_through[1])];
        let so_far = std::mem::take(flow);
        *flow = self.inside(*block, |this| this.sequence(so_far, |this| this.statements(rest, tail)))?;
        Ok((self.join(condition, arms)?, None))
    }

    /// The flow that goes to `tail` from here.
    pub(super) fn leave(&mut self, tail: Tail) -> Result<Flow<'m>> {
        match tail {
            Tail::After(range) => {
                Ok(Flow::only(Exit::Next, self.live(|name| self.liveness.is_live_after(range, name))))
            }
            Tail::Continue => self.jump(Exit::Continue),
            Tail::Return => self.returning(None),
        }
    }

    fn live(&self, is_live: impl Fn(&str) -> bool) -> Variables<'m> {
        let live = self.variables.iter().filter(|(name, _)| is_live(name));
        live.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    fn jump(&self, exit: Exit) -> Result<Flow<'m>> {
        let range = *self.loops.last().ok_or_else(|| self.error("this is not inside a loop"))?;
        let variables = match exit {
            Exit::Break => self.live(|name| self.liveness.is_live_after(range, name)),
            _ => self.live(|name| self.liveness.is_live_at_head(range, name)),
        };
        Ok(Flow::only(exit, variables))
    }

    /// A `return`, or what acts as one, before the end of the body.
    pub(super) fn return_statement(&mut self, expr: Option<&Expr>) -> Result<Flow<'m>> {
        let flow = self.returning(expr)?;
        if self.is_kernel() {
            // The predicates skip the rest, but other threads must not wait for this one.
            self.b().exit(true);
        }
        Ok(flow)
    }

    fn returning(&mut self, expr: Option<&Expr>) -> Result<Flow<'m>> {
        let value = expr.map_or(Ok(Value::NONE), |expr| self.expression(expr));
        let value = self.defer(value)?;
        if let (Some(expr), Some(value)) = (expr, &value)
            && self.is_kernel()
            && !matches!(value, Value::Static(Object::None))
        {
            let error =
                self.function.source.error(expr.range, "a kernel cannot return a value: it must have void return type");
            let help = "store it in an array that the host passes in, or add `device=True` if only kernels call this";
            return Err(error.with_label(format!("this is {}", value.describe())).with_help(help).into());
        }
        let value = value.map(|value| self.sealed(&self.with_writes(value))).transpose()?;
        Ok(Flow::only(Exit::Return, value.map(|value| (RESULT.into(), value)).into_iter().collect()))
    }

    fn unset(&mut self, targets: &[Expr]) {
        for leaf in targets.iter().flat_map(Expr::target_leaves) {
            if let ExprKind::Name(name) = &leaf.kind {
                self.variables.remove(name);
            }
        }
    }

    pub(super) fn assign(&mut self, target: &Expr, value: Value<'m>) -> Result<()> {
        self.at(target.range, |this| match &target.kind {
            ExprKind::Name(name) => Ok(this.set_variable(name, value)?),
            ExprKind::Tuple(targets) | ExprKind::List(targets) => {
                let items = this.unpack(&value, targets)?;
                targets.iter().zip(items).try_for_each(|(target, item)| match &target.kind {
                    ExprKind::Starred(inner) => this.assign(inner, item),
                    _ => this.assign(target, item),
                })
            }
            _ => {
                let place = this.target(target)?;
                Ok(this.write(&place, &value)?)
            }
        })
    }

    /// One value for each target.
    fn unpack(&self, value: &Value<'m>, targets: &[Expr]) -> Result<Vec<Value<'m>>> {
        let value = &self.present(value);
        let star = targets.iter().position(|target| matches!(target.kind, ExprKind::Starred(_)));
        if let (true, None, Ok(length)) = (value.is_array(), star, self.length(value)) {
            let differs = self.ordered(Relation::Ne, length, Number::i64(targets.len()));
            self.raise_if(
                differs,
                "ValueError",
                &format!("the array must have {} to unpack", counted(targets.len(), "item")),
            );
            return Ok((0..targets.len()).map(|k| self.item_at(value, Number::i64(k))).collect::<Result<_, _>>()?);
        }
        let Some(items) = self.all_items(value) else {
            let error = self.error("only a tuple or an array can be unpacked");
            return Err(error.with_label(format!("the value is {}", value.describe())).into());
        };
        match star {
            None if items.len() == targets.len() => Ok(items),
            Some(star) if items.len() + 1 >= targets.len() => {
                let end = star + items.len() + 1 - targets.len();
                Ok([&items[..star], &[Value::tuple(items[star..end].iter().cloned())], &items[end..]].concat())
            }
            _ => {
                let (given, wanted) = (counted(items.len(), "value"), counted(targets.len(), "target"));
                let error = self.error(format!("cannot unpack {given} into {wanted}"));
                Err(error.with_label(format!("the value is {}", value.describe())).into())
            }
        }
    }

    /// The memory that a subscript or an attribute names.
    fn target(&mut self, target: &Expr) -> Result<Place<'m>> {
        self.at(target.range, |this| match &target.kind {
            ExprKind::Subscript(base, index) => {
                let (container, key) = (this.expression(base)?, this.expression(index)?);
                Ok(this.place_to_write(
                    Given { value: &container, range: base.range },
                    Given { value: &key, range: index.range },
                )?)
            }
            ExprKind::Attribute(base, name) => {
                let value = this.expression(base)?;
                this.field(Given { value: &this.present(&value), range: base.range }, name)?.ok_or_else(|| {
                    let error = this.error("only a record's attributes can be assigned");
                    error.with_label(format!("this is an attribute of {}", value.describe())).into()
                })
            }
            _ => Err(this.error("a kernel can assign only to variables, to parts of arrays and to fields").into()),
        })
    }

    /// `target op= operand`, which evaluates the target's array and indices once, and changes an array in place.
    fn update(&mut self, target: &Expr, op: BinOp, operand: &Expr) -> Result<()> {
        let place = if let ExprKind::Name(_) = target.kind { None } else { Some(self.target(target)?) };
        let old = match &place {
            Some(place) => self.at(target.range, |this| this.read(place)),
            None => self.expression(target)?,
        };
        let operand = self.expression(operand)?;
        if let Some(items) = Items::of(&old) {
            let combine = |this: &mut Self, pair: &[Value<'m>]| Ok(vec![this.binary(op, &pair[0], &pair[1])?]);
            return Ok(self.elementwise(&[old, self.plain(&operand)], &[items], &combine)?);
        }
        let new = self.binary(op, &old, &operand)?;
        match place {
            Some(place) => Ok(self.at(target.range, |this| this.write(&place, &new))?),
            None => self.assign(target, new),
        }
    }
}

/// The part of a statement that errors point to: for one with a body, its first line's worth.
fn header(stmt: &Stmt) -> Range {
    let end = match &stmt.kind {
        StmtKind::If { test: last, .. } | StmtKind::While { test: last, .. } | StmtKind::For { iter: last, .. } => {
            last.range.end
        }
        StmtKind::Def(def) => def.name_range.end,
        StmtKind::Try { .. } => stmt.range.start + "try".len() as u32,
        _ => stmt.range.end,
    };
    Range { end, ..stmt.range }
}
