//! NumPy's `datetime64` and `timedelta64`. Each is a count of its unit, and the least int64 is "not a time".

use kdrv_dialects::{Const, Diagnostic, Scalar};

use super::value::{GroupKind, Number, Value};
use super::{Emitter, Result};
use crate::dtype::Time;
use crate::syntax::{BinOp, Relation};

const NOT_A_TIME: i64 = i64::MIN;

/// A time's type and its count.
pub fn as_time<'m>(value: &Value<'m>) -> Option<(Time, Number<'m>)> {
    match value {
        Value::Group(GroupKind::Time(time), parts) if let [Value::Number(count)] = parts[..] => Some((*time, count)),
        _ => None,
    }
}

/// The type in which `from` can be given at `unit` exactly, if there is one.
pub fn refined(from: Time, unit: Option<usize>) -> Option<Time> {
    let is_exact = match (from.unit, unit) {
        (None, _) => true,
        (Some(old), Some(new)) if from.is_date && old <= Time::MONTHS && new > Time::MONTHS => {
            Time::ratio(Time::DAYS, new).is_some() || new == Time::DAYS
        }
        (Some(old), Some(new)) => old == new || (old < new && Time::ratio(old, new).is_some()),
        (Some(_), None) => false,
    };
    is_exact.then_some(Time { unit, ..from })
}

/// The coarsest unit that holds both.
pub fn common_unit(a: Time, b: Time) -> Option<Option<usize>> {
    [a.unit.max(b.unit), Some(Time::DAYS)].into_iter().find(|unit| refined(a, *unit).and(refined(b, *unit)).is_some())
}

impl<'m> Emitter<'_, 'm> {
    pub(super) fn is_nat(&self, count: Number<'m>) -> Number<'m> {
        self.ordered(Relation::Eq, count, Number::signed(NOT_A_TIME))
    }

    /// The count of `value` as a `to`, for a store.
    pub(super) fn time_as(&self, value: &Value<'m>, to: Time) -> Result<Number<'m>, Diagnostic> {
        match as_time(value) {
            Some((from, count)) if refined(from, to.unit) == Some(to) => Ok(self.rescaled(count, from, to.unit)),
            Some((from, _)) if from.is_date == to.is_date => Err(self
                .error(format!("cannot convert {from} to {to} exactly"))
                .with_help("store it in an array of a finer unit")),
            _ => Err(self.error(format!("cannot convert {} to {to}", value.describe()))),
        }
    }

    /// A count at a `unit` that [`refined`] allows.
    pub(super) fn rescaled(&self, count: Number<'m>, from: Time, unit: Option<usize>) -> Number<'m> {
        let (Some(old), Some(new)) = (from.unit, unit) else { return count };
        let scaled = |count, old, new| self.int(BinOp::Mul, count, Number::signed(Time::ratio(old, new).unwrap_or(1)));
        let result = match old <= Time::MONTHS && new > Time::MONTHS {
            true => scaled(self.first_day(scaled(count, old, Time::MONTHS)), Time::DAYS, new),
            false => scaled(count, old, new),
        };
        self.either(self.is_nat(count), count, result)
    }

    /// The day on which a month starts, both counted from 1970. Years begin in March here, so a leap day is last.
    fn first_day(&self, month: Number<'m>) -> Number<'m> {
        let by = |op, number, constant| self.int(op, number, Number::signed(constant));
        let since_year_zero = by(BinOp::Add, month, 1970 * 12 - 2);
        let (year, month) = (by(BinOp::FloorDiv, since_year_zero, 12), by(BinOp::Mod, since_year_zero, 12));
        let in_year = by(BinOp::FloorDiv, by(BinOp::Add, by(BinOp::Mul, month, 153), 2), 5);
        let leap_days = [(BinOp::Add, 4), (BinOp::Sub, 100), (BinOp::Add, 400)];
        let days = self.int(BinOp::Add, by(BinOp::Mul, year, 365), in_year);
        let days =
            leap_days.into_iter().fold(days, |days, (op, years)| self.int(op, days, by(BinOp::FloorDiv, year, years)));
        by(BinOp::Sub, days, 719_468)
    }

    /// The unit of two times, their counts at it, and whether either is not a time.
    fn aligned(
        &self,
        (a, x): (Time, Number<'m>),
        (b, y): (Time, Number<'m>),
    ) -> Option<(Option<usize>, [Number<'m>; 3])> {
        let unit = common_unit(a, b)?;
        let is_missing = self.logical(BinOp::Or, self.is_nat(x), self.is_nat(y));
        Some((unit, [self.rescaled(x, a, unit), self.rescaled(y, b, unit), is_missing]))
    }

    fn time_unless(&self, is_missing: Number<'m>, time: Time, count: Number<'m>) -> Value<'m> {
        Value::wrapping(GroupKind::Time(time), self.either(is_missing, Number::signed(NOT_A_TIME), count))
    }

    /// An operator with a time on either side, or `None` if it has no meaning.
    pub(super) fn time_arithmetic(&self, op: BinOp, left: &Value<'m>, right: &Value<'m>) -> Option<Value<'m>> {
        let (a, b) = match (as_time(left), as_time(right), left, right) {
            (Some(a), Some(b), ..) => (a, b),
            (Some(time), _, _, Value::Number(factor)) => return self.scaled_time(op, time, *factor),
            (_, Some(time), Value::Number(factor), _) if op == BinOp::Mul => {
                return self.scaled_time(op, time, *factor);
            }
            _ => return None,
        };
        let (unit, [x, y, is_missing]) = self.aligned(a, b)?;
        let is_zero = self.ordered(Relation::Eq, y, Number::i64(0));
        let time = |is_date, is_missing| self.time_unless(is_missing, Time { is_date, unit }, self.int(op, x, y));
        Some(match (op, a.0.is_date, b.0.is_date) {
            (BinOp::Add, true, true) | (BinOp::Sub, false, true) => return None,
            (BinOp::Add | BinOp::Sub, first, second) => time(first != second, is_missing),
            (BinOp::Mod, false, false) => time(false, self.logical(BinOp::Or, is_missing, is_zero)),
            (BinOp::FloorDiv, false, false) => self.either(is_missing, Number::i64(0), self.int(op, x, y)).into(),
            (BinOp::Div, false, false) => {
                let nan = Number::known(Scalar::F64, Const::Float(f64::NAN));
                self.either(is_missing, nan, self.arithmetic(op, x, y, Scalar::F64)).into()
            }
            _ => return None,
        })
    }

    /// A duration times or over a number. As in NumPy, both divisions round toward zero.
    fn scaled_time(&self, op: BinOp, (time, count): (Time, Number<'m>), factor: Number<'m>) -> Option<Value<'m>> {
        if time.is_date || factor.ty.is_complex() || !matches!(op, BinOp::Mul | BinOp::Div | BinOp::FloorDiv) {
            return None;
        }
        let (result, is_undefined) = if factor.ty.is_float() {
            let exact = self.arithmetic(if op == BinOp::Mul { op } else { BinOp::Div }, count, factor, Scalar::F64);
            let limit = Number::known(Scalar::F64, Const::Float(i64::MAX as f64));
            (self.cast(exact, Scalar::I64), self.not(self.ordered(Relation::Lt, self.abs(exact), limit)))
        } else if op == BinOp::Mul {
            (self.int(op, count, factor), Number::bool(false))
        } else {
            let (divisor, zero) = (self.cast(factor, Scalar::I64), Number::i64(0));
            let size = self.int(BinOp::FloorDiv, self.abs(count), self.abs(divisor));
            let is_negative = self.ordered(Relation::Lt, self.int(BinOp::Xor, count, divisor), zero);
            (
                self.either(is_negative, self.int(BinOp::Sub, zero, size), size),
                self.ordered(Relation::Eq, divisor, zero),
            )
        };
        Some(self.time_unless(self.logical(BinOp::Or, self.is_nat(count), is_undefined), time, result))
    }

    /// Like a NaN, what is not a time only differs.
    pub(super) fn time_relation(&self, relation: Relation, left: &Value<'m>, right: &Value<'m>) -> Option<Number<'m>> {
        let (a, b) = as_time(left).zip(as_time(right)).filter(|(a, b)| a.0.is_date == b.0.is_date)?;
        let (_, [x, y, is_missing]) = self.aligned(a, b)?;
        Some(self.either(is_missing, Number::bool(relation == Relation::Ne), self.ordered(relation, x, y)))
    }

    /// A builtin or a ufunc of times, or `None` if it does not take them.
    pub(super) fn time_function(&self, path: &str, values: &[Value<'m>]) -> Option<Value<'m>> {
        let name = path.split_once('.')?.1;
        if let [only] = values {
            let (time, count) = as_time(only)?;
            let zero = Number::i64(0);
            let result = match name {
                "isnat" => return Some(self.is_nat(count).into()),
                "isfinite" => return Some(self.not(self.is_nat(count)).into()),
                _ if time.is_date => return None,
                "abs" | "absolute" => self.abs(count),
                "negative" => self.int(BinOp::Sub, zero, count),
                "positive" => count,
                "sign" => self.int(
                    BinOp::Sub,
                    self.ordered(Relation::Gt, count, zero),
                    self.ordered(Relation::Lt, count, zero),
                ),
                _ => return None,
            };
            return Some(Value::wrapping(GroupKind::Time(time), result));
        }
        let [left, right] = values else { return None };
        let operators = [
            ("add", BinOp::Add),
            ("subtract", BinOp::Sub),
            ("multiply", BinOp::Mul),
            ("divide", BinOp::Div),
            ("true_divide", BinOp::Div),
            ("floor_divide", BinOp::FloorDiv),
            ("remainder", BinOp::Mod),
            ("mod", BinOp::Mod),
        ];
        if let Some((_, op)) = operators.iter().find(|row| row.0 == name) {
            return self.time_arithmetic(*op, left, right);
        }
        let relations = [
            ("equal", Relation::Eq),
            ("not_equal", Relation::Ne),
            ("less", Relation::Lt),
            ("less_equal", Relation::Le),
            ("greater", Relation::Gt),
            ("greater_equal", Relation::Ge),
        ];
        if let Some((_, relation)) = relations.iter().find(|row| row.0 == name) {
            return self.time_relation(*relation, left, right).map(Value::from);
        }
        let relation = match name {
            "min" | "minimum" | "fmin" => Relation::Lt,
            "max" | "maximum" | "fmax" => Relation::Gt,
            _ => return None,
        };
        let (a, b) = as_time(left).zip(as_time(right)).filter(|(a, b)| a.0.is_date == b.0.is_date)?;
        let (unit, [x, y, is_missing]) = self.aligned(a, b)?;
        let second_wins = self.either(
            is_missing,
            self.is_nat(if name.starts_with('f') { x } else { y }),
            self.ordered(relation, y, x),
        );
        Some(Value::wrapping(GroupKind::Time(Time { unit, ..a.0 }), self.either(second_wins, y, x)))
    }
}
