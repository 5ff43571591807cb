//! `<` and its kin, `is` and `in`.

use kdrv_dialects::{Const, Diagnostic, Predicate, Scalar};

use super::value::{GroupKind, Leaf, Number, Value};
use super::{Emitter, Result};
use crate::object::Object;
use crate::syntax::{BinOp, CompareOp, Relation};
use crate::typing;

/// The types in which two numbers are compared. Unlike Numba's, they keep a signed and an unsigned integer exact.
fn compared_as(relation: Relation, left: Scalar, right: Scalar) -> Option<[Scalar; 2]> {
    let common = typing::comparison(relation, left, right)?;
    if left.is_integer() && right.is_integer() && !common.is_integer() {
        return Some([left, right].map(|ty| if ty.is_signed() { Scalar::I64 } else { Scalar::U64 }));
    }
    Some([common; 2])
}

impl<'m> Emitter<'_, 'm> {
    pub(super) fn compare(&self, op: CompareOp, left: &Value<'m>, right: &Value<'m>) -> Result<Number<'m>, Diagnostic> {
        let (holds, negated) = match op {
            CompareOp::Relation(relation) => (self.relation(relation, left, right)?, false),
            CompareOp::Is { negated } => (self.identical(left, right)?, negated),
            CompareOp::In { negated } => (self.contains(right, left)?, negated),
        };
        Ok(if negated { self.not(holds) } else { holds })
    }

    pub(super) fn relation(
        &self,
        relation: Relation,
        left: &Value<'m>,
        right: &Value<'m>,
    ) -> Result<Number<'m>, Diagnostic> {
        let is_equality = matches!(relation, Relation::Eq | Relation::Ne);
        match (left, right) {
            (Value::Number(a), Value::Number(b)) if let Some([first, second]) = compared_as(relation, a.ty, b.ty) => {
                Ok(self.ordered(relation, self.cast(*a, first), self.cast(*b, second)))
            }
            (Value::Group(GroupKind::Tuple(_), a), Value::Group(GroupKind::Tuple(_), b)) => {
                self.lexicographic(relation, a, b)
            }
            (Value::Static(a), Value::Static(b)) if is_equality => {
                Ok(Number::bool(a.is(b) == (relation == Relation::Eq)))
            }
            (Value::Static(Object::None), _) | (_, Value::Static(Object::None)) if is_equality => {
                Ok(Number::bool(relation == Relation::Ne))
            }
            _ => Err(self.refuse_operands(relation.symbol(), &[left, right])),
        }
    }

    /// Compares numbers of one type, or an int64 and a uint64.
    pub(super) fn ordered(&self, relation: Relation, left: Number<'m>, right: Number<'m>) -> Number<'m> {
        let order = match (left.leaf, right.leaf) {
            (Leaf::Known(_, Const::Int(a)), Leaf::Known(_, Const::Int(b))) => a.partial_cmp(&b),
            (Leaf::Known(_, Const::Float(a)), Leaf::Known(_, Const::Float(b))) => a.partial_cmp(&b),
            _ => {
                use Predicate::*;
                let b = self.b();
                return Number::of(b.cmp([Eq, Ne, Lt, Le, Gt, Ge][relation as usize], left.emit(b), right.emit(b)));
            }
        };
        Number::bool(relation.holds(order))
    }

    /// The first items that differ decide, or else the lengths.
    fn lexicographic(&self, relation: Relation, a: &[Value<'m>], b: &[Value<'m>]) -> Result<Number<'m>, Diagnostic> {
        let mut holds = Number::bool(relation.holds(Some(a.len().cmp(&b.len()))));
        for (a, b) in a.iter().zip(b).rev() {
            let equal = self.relation(Relation::Eq, a, b)?;
            let decided = match relation {
                Relation::Eq | Relation::Ne => Number::bool(relation == Relation::Ne),
                _ => self.relation(relation, a, b)?,
            };
            holds.leaf = self.select(equal, holds.leaf, decided.leaf);
        }
        Ok(holds)
    }

    fn identical(&self, left: &Value<'m>, right: &Value<'m>) -> Result<Number<'m>, Diagnostic> {
        match (left, right) {
            (Value::Static(a), Value::Static(b)) => Ok(Number::bool(a.is(b))),
            (Value::Static(_), _) | (_, Value::Static(_)) => Ok(Number::bool(false)),
            (Value::Number(a), Value::Number(b)) if [a.ty, b.ty].contains(&Scalar::Bool) => {
                Ok(if a.ty == b.ty { self.ordered(Relation::Eq, *a, *b) } else { Number::bool(false) })
            }
            _ => Err(self.refuse_operands("is", &[left, right]).with_help("use `is` with None, and `==` with numbers")),
        }
    }

    fn contains(&self, container: &Value<'m>, needle: &Value<'m>) -> Result<Number<'m>, Diagnostic> {
        let Some(items) = container.as_tuple() else {
            let error = self.error(format!("`in` needs a tuple on its right, not {}", container.describe()));
            return Err(error.with_help("write the test as comparisons, or as a loop"));
        };
        if let Value::Number(needle @ Number { leaf: Leaf::Ir(_), .. }) = needle
            && let Some((ty, candidates)) = candidates_of_one_type(needle.ty, items)
        {
            let (b, needle) = (self.b(), self.cast(*needle, ty));
            let candidates = self.emit_all(candidates.into_iter().map(|candidate| self.cast(candidate, ty).leaf));
            return Ok(Number::of(b.is_in(needle.emit(b), &candidates)));
        }
        items.iter().try_fold(Number::bool(false), |found, item| {
            Ok(self.logical(BinOp::Or, found, self.relation(Relation::Eq, needle, item)?))
        })
    }
}

/// The numbers in `items`, if each is compared with a `needle` in the same type.
fn candidates_of_one_type<'m>(needle: Scalar, items: &[Value<'m>]) -> Option<(Scalar, Vec<Number<'m>>)> {
    let numbers = items.iter().map(|item| if let Value::Number(number) = item { Some(*number) } else { None });
    let numbers: Vec<_> = numbers.collect::<Option<_>>()?;
    let [ty, _] = compared_as(Relation::Eq, needle, numbers.first()?.ty)?;
    numbers.iter().all(|number| compared_as(Relation::Eq, needle, number.ty) == Some([ty; 2])).then_some((ty, numbers))
}
