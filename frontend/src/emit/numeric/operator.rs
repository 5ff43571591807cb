//! Python's `operator` module.

use kdrv_dialects::Diagnostic;

use super::Function;
use crate::emit::Emitter;
use crate::emit::call::Call;
use crate::emit::value::Value;
use crate::syntax::{BinOp, CompareOp, Relation, UnOp};

#[derive(Clone, Copy)]
pub enum Operator {
    Unary(UnOp),
    Binary(BinOp),
    Compare(Relation),
    Is { negated: bool },
    Contains,
}

/// On numbers and tuples, an in-place form is the same as the plain one.
const OPERATORS: &[(&str, Operator)] = {
    use Operator::*;
    &[
        ("neg", Unary(UnOp::Minus)),
        ("pos", Unary(UnOp::Plus)),
        ("invert inv", Unary(UnOp::Invert)),
        ("not_", Unary(UnOp::Not)),
        ("add iadd", Binary(BinOp::Add)),
        ("sub isub", Binary(BinOp::Sub)),
        ("mul imul", Binary(BinOp::Mul)),
        ("truediv itruediv", Binary(BinOp::Div)),
        ("floordiv ifloordiv", Binary(BinOp::FloorDiv)),
        ("mod imod", Binary(BinOp::Mod)),
        ("pow ipow", Binary(BinOp::Pow)),
        ("lshift ilshift", Binary(BinOp::Shl)),
        ("rshift irshift", Binary(BinOp::Shr)),
        ("and_ iand", Binary(BinOp::And)),
        ("or_ ior", Binary(BinOp::Or)),
        ("xor ixor", Binary(BinOp::Xor)),
        ("eq", Compare(Relation::Eq)),
        ("ne", Compare(Relation::Ne)),
        ("lt", Compare(Relation::Lt)),
        ("le", Compare(Relation::Le)),
        ("gt", Compare(Relation::Gt)),
        ("ge", Compare(Relation::Ge)),
        ("is_", Is { negated: false }),
        ("is_not", Is { negated: true }),
        ("contains", Contains),
    ]
};

pub fn functions() -> impl Iterator<Item = (String, Function)> {
    let rows = OPERATORS.iter().flat_map(|&(names, operator)| {
        names.split(' ').map(move |name| (format!("operator.{name}"), Function::Operator(operator)))
    });
    rows.chain([("builtins.pow".into(), Function::Operator(Operator::Binary(BinOp::Pow)))])
}

impl<'m> Emitter<'_, 'm> {
    pub(super) fn operator_function(&self, operator: Operator, call: &Call<'_, 'm>) -> Result<Value<'m>, Diagnostic> {
        let count = if matches!(operator, Operator::Unary(_)) { 1 } else { 2 };
        let operands = self.operands_of(call, (count, count))?;
        let (first, last) = (&operands[0], &operands[count - 1]);
        Ok(match operator {
            Operator::Unary(op) => self.unary(op, first)?.into(),
            Operator::Binary(op) => self.binary(op, first, last)?,
            Operator::Compare(relation) => self.compare(CompareOp::Relation(relation), first, last)?.into(),
            Operator::Is { negated } => self.compare(CompareOp::Is { negated }, first, last)?.into(),
            Operator::Contains => self.compare(CompareOp::In { negated: false }, last, first)?.into(),
        })
    }
}
