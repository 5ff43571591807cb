//! What an expression evaluates to while a function is compiled.
//!
//! Only numbers and arrays reach the IR. A tuple is its items, and a function or a module is the object itself.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use kdrv_dialects::{self as ir, Builder, Const, Scalar, Type};

use super::closures::Closure;
use super::time;
use crate::dtype::{Dtype, Time};
use crate::object::{Enum, Object};
use crate::syntax::Name;
use crate::typing;

/// One value of the IR, or a constant that becomes one where it is used.
#[derive(Clone, Copy)]
pub enum Leaf<'m> {
    Known(Scalar, Const),
    Ir(ir::Value<'m>),
}

#[derive(Clone, Copy)]
pub struct Number<'m> {
    pub ty: Scalar,
    pub leaf: Leaf<'m>,
}

#[derive(Clone, Copy)]
pub struct Array<'m> {
    pub element: Scalar,
    pub rank: usize,
    pub ir: ir::Value<'m>,
}

/// What a group of values stands for.
#[derive(Clone, PartialEq)]
pub enum GroupKind {
    /// With the names of its fields, if it is a named tuple.
    Tuple(Option<Arc<[Name]>>),
    /// Start, stop and step.
    Range,
    /// Start, stop and step, of which any may be `None`.
    Slice,
    /// Whether there is a value, and the value, which is zero if not.
    Optional,
    /// The storage of an array whose items are not numbers.
    Items(Dtype),
    /// The bytes of a record or a string, where they lie.
    Reference(Dtype),
    /// A count of units.
    Time(Time),
    /// The code of a member of an enum.
    Member(Arc<Enum>),
    /// The numbers of a vector type.
    Vector,
    /// A sequence and the first count.
    Enumerate,
    Zip,
    Reversed,
    /// The array whose `flat` this is.
    Flat,
    /// The extents whose every index `np.ndindex` gives.
    Indices,
    /// The object whose method this is.
    Method(Name),
    Closure(Closure),
}

#[derive(Clone)]
pub enum Value<'m> {
    Number(Number<'m>),
    Array(Array<'m>),
    Group(GroupKind, Rc<[Value<'m>]>),
    Static(Object),
}

/// The type of a [`Value`].
#[derive(Clone)]
pub enum Shape {
    Number(Scalar),
    /// The element and the rank.
    Array(Scalar, usize),
    Group(GroupKind, Vec<Shape>),
    Static(Object),
}

impl<'m> Leaf<'m> {
    pub fn ty(self) -> Type {
        match self {
            Leaf::Known(ty, _) => ty.into(),
            Leaf::Ir(value) => value.ty(),
        }
    }

    pub fn emit(self, b: Builder<'m>) -> ir::Value<'m> {
        match self {
            Leaf::Known(ty, value) => b.constant(ty, value),
            Leaf::Ir(value) => value,
        }
    }

    /// Whether the two are sure to have the same bits.
    pub fn is(self, other: Self) -> bool {
        match (self, other) {
            (Leaf::Ir(a), Leaf::Ir(b)) => a == b,
            (Leaf::Known(_, Const::Int(a)), Leaf::Known(_, Const::Int(b))) => a == b,
            (Leaf::Known(_, Const::Float(a)), Leaf::Known(_, Const::Float(b))) => a.to_bits() == b.to_bits(),
            _ => false,
        }
    }

    pub fn as_bool(self) -> Option<bool> {
        match self {
            Leaf::Known(Scalar::Bool, Const::Int(value)) => Some(value != 0),
            _ => None,
        }
    }

    /// Whether it cannot be used outside `block`, at whose end it is in scope.
    pub fn is_local_to(self, block: ir::Block<'m>) -> bool {
        matches!(self, Leaf::Ir(value) if value.block() == block)
    }
}

impl<'m> Number<'m> {
    pub fn known(ty: Scalar, value: Const) -> Self {
        Self { ty, leaf: Leaf::Known(ty, value) }
    }

    pub fn i64(value: usize) -> Self {
        Self::known(Scalar::I64, Const::Int(value as i128))
    }

    pub fn signed(value: i64) -> Self {
        Self::known(Scalar::I64, Const::Int(value.into()))
    }

    /// The Python number that a constant equals.
    pub fn as_object(self) -> Option<Object> {
        match self.leaf {
            Leaf::Known(_, Const::Int(value)) => Some(Object::Int(value)),
            Leaf::Known(_, Const::Float(value)) => Some(Object::Float(value)),
            Leaf::Ir(_) => None,
        }
    }

    pub fn bool(value: bool) -> Self {
        Self::known(Scalar::Bool, Const::Int(value.into()))
    }

    /// The result of an op that gives a number.
    pub fn of(value: ir::Value<'m>) -> Self {
        Self { ty: value.scalar().expect("the op gives a scalar"), leaf: Leaf::Ir(value) }
    }

    /// The value of a constant integer or bool.
    pub fn as_int(self) -> Option<i128> {
        if let Leaf::Known(_, Const::Int(value)) = self.leaf { Some(value) } else { None }
    }

    pub fn emit(self, b: Builder<'m>) -> ir::Value<'m> {
        self.leaf.emit(b)
    }
}

impl<'m> From<Number<'m>> for Value<'m> {
    fn from(number: Number<'m>) -> Self {
        Value::Number(number)
    }
}

impl<'m> Value<'m> {
    pub const NONE: Self = Value::Static(Object::None);

    pub fn tuple(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Value::Group(GroupKind::Tuple(None), items.into_iter().map(Into::into).collect())
    }

    /// A group of one.
    pub fn wrapping(kind: GroupKind, part: impl Into<Self>) -> Self {
        Value::Group(kind, [part.into()].into())
    }

    pub fn is_array(&self) -> bool {
        matches!(self, Value::Array(_) | Value::Group(GroupKind::Items(_), _))
    }

    pub fn as_tuple(&self) -> Option<&[Self]> {
        if let Value::Group(GroupKind::Tuple(_), items) = self { Some(items) } else { None }
    }

    pub fn shape(&self) -> Shape {
        match self {
            Value::Number(number) => Shape::Number(number.ty),
            Value::Array(array) => Shape::Array(array.element, array.rank),
            Value::Group(kind, items) => Shape::Group(kind.clone(), items.iter().map(Value::shape).collect()),
            Value::Static(object) => Shape::Static(object.clone()),
        }
    }

    /// The same value, with its constant integers and bools made part of its type.
    pub fn frozen(&self) -> Self {
        match self {
            Value::Number(number) if let Some(value) = number.as_int() => Value::Static(match number.ty {
                Scalar::I64 => Object::Int(value),
                ty => Object::Typed(ty, Box::new(Object::Int(value))),
            }),
            Value::Group(kind @ GroupKind::Tuple(_), items) => {
                Value::Group(kind.clone(), items.iter().map(Value::frozen).collect())
            }
            _ => self.clone(),
        }
    }

    pub fn leaves(&self) -> Vec<Leaf<'m>> {
        match self {
            Value::Number(number) => vec![number.leaf],
            Value::Array(array) => vec![Leaf::Ir(array.ir)],
            Value::Group(_, items) => items.iter().flat_map(Value::leaves).collect(),
            Value::Static(_) => Vec::new(),
        }
    }

    /// Whether it has at most `budget` parts, nested at most `depth` deep. The budget is spent.
    pub fn fits(&self, budget: &mut usize, depth: usize) -> bool {
        let Value::Group(_, items) = self else { return true };
        let Some(left) = budget.checked_sub(items.len()).filter(|_| depth > 0) else { return false };
        *budget = left;
        items.iter().all(|item| item.fits(budget, depth - 1))
    }

    /// Its type, to complete "this is ...".
    pub fn describe(&self) -> String {
        match self {
            _ if self.is_array() => format!("an array, {}", self.shape()),
            Value::Group(GroupKind::Tuple(_), _) => format!("a tuple, {}", self.shape()),
            _ => self.shape().to_string(),
        }
    }
}

impl Shape {
    /// The types of the leaves.
    pub fn types(&self) -> Vec<Type> {
        match self {
            Shape::Number(ty) => vec![(*ty).into()],
            Shape::Array(element, rank) => vec![Type::Array { element: *element, rank: *rank }],
            Shape::Group(_, items) => items.iter().flat_map(Shape::types).collect(),
            Shape::Static(_) => Vec::new(),
        }
    }

    /// The value made of the next leaves, which have the types of [`Shape::types`].
    pub fn assemble<'m>(&self, leaves: &mut dyn Iterator<Item = Leaf<'m>>) -> Value<'m> {
        let mut next = || leaves.next().expect("there is a leaf for each type");
        match self {
            Shape::Number(ty) => Value::Number(Number { ty: *ty, leaf: next() }),
            Shape::Array(element, rank) => match next() {
                Leaf::Ir(ir) => Value::Array(Array { element: *element, rank: *rank, ir }),
                Leaf::Known(..) => unreachable!("no constant has an array type"),
            },
            Shape::Group(kind, items) => {
                Value::Group(kind.clone(), items.iter().map(|item| item.assemble(leaves)).collect())
            }
            Shape::Static(object) => Value::Static(object.clone()),
        }
    }

    /// The type that holds either, if there is one.
    pub fn unify(&self, other: &Shape) -> Option<Shape> {
        match (self, other) {
            (Shape::Number(a), Shape::Number(b)) => Some(Shape::Number(typing::unify(*a, *b))),
            _ if self == other => Some(self.clone()),
            (Shape::Static(Object::None), value) | (value, Shape::Static(Object::None)) => {
                Some(value.present().optional())
            }
            (Shape::Group(GroupKind::Optional, _), _) | (_, Shape::Group(GroupKind::Optional, _)) => {
                Some(self.present().unify(other.present())?.optional())
            }
            (Shape::Group(GroupKind::Time(a), count), Shape::Group(GroupKind::Time(b), _))
                if a.is_date == b.is_date =>
            {
                Some(Shape::Group(GroupKind::Time(Time { unit: time::common_unit(*a, *b)?, ..*a }), count.clone()))
            }
            (Shape::Group(GroupKind::Member(class), code), number @ Shape::Number(_))
            | (number @ Shape::Number(_), Shape::Group(GroupKind::Member(class), code))
                if class.is_int =>
            {
                code[0].unify(number)
            }
            (Shape::Group(kind, a), Shape::Group(other_kind, b)) if kind == other_kind && a.len() == b.len() => {
                let items = a.iter().zip(b).map(|(a, b)| a.unify(b)).collect::<Option<Vec<_>>>()?;
                let counts = |item: &Shape| matches!(item, Shape::Number(ty) if ty.is_integer());
                (*kind != GroupKind::Range || items.iter().all(counts)).then(|| Shape::Group(kind.clone(), items))
            }
            _ => None,
        }
    }

    fn optional(&self) -> Shape {
        Shape::Group(GroupKind::Optional, vec![Shape::Number(Scalar::Bool), self.clone()])
    }

    /// What it is when it is not `None`.
    fn present(&self) -> &Shape {
        if let Shape::Group(GroupKind::Optional, parts) = self { &parts[1] } else { self }
    }
}

impl PartialEq for Shape {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Shape::Number(a), Shape::Number(b)) => a == b,
            (Shape::Array(a, rank), Shape::Array(b, other_rank)) => (a, rank) == (b, other_rank),
            (Shape::Group(kind, a), Shape::Group(other_kind, b)) => (kind, a) == (other_kind, b),
            (Shape::Static(a), Shape::Static(b)) => a.is(b),
            _ => false,
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 8;
        let axes = |rank: usize| if rank == 0 { "()".into() } else { vec![":"; rank].join(", ") };
        match self {
            Shape::Number(ty) => ty.fmt(f),
            Shape::Array(element, rank) => write!(f, "{element}[{}]", axes(*rank)),
            Shape::Group(GroupKind::Items(dtype), storage) => {
                let rank = if let [Shape::Array(_, rank)] = storage[..] { rank } else { 1 };
                write!(f, "{dtype}[{}]", axes(rank - usize::from(dtype.storage().1.is_some())))
            }
            Shape::Group(GroupKind::Reference(dtype), _) => dtype.fmt(f),
            Shape::Group(GroupKind::Time(time), _) => time.fmt(f),
            Shape::Group(GroupKind::Member(class), _) => write!(f, "a member of `{}`", class.name),
            Shape::Group(GroupKind::Vector, parts) => write!(f, "{}x{}", parts[0], parts.len()),
            Shape::Group(GroupKind::Optional, parts) => write!(f, "{} or None", parts[1]),
            Shape::Group(GroupKind::Slice, _) => f.write_str("a slice"),
            Shape::Group(
                GroupKind::Enumerate | GroupKind::Zip | GroupKind::Reversed | GroupKind::Flat | GroupKind::Indices,
                _,
            ) => f.write_str("an iterator"),
            Shape::Group(GroupKind::Method(name), _) => write!(f, "the method `{name}`"),
            Shape::Group(GroupKind::Closure(closure), _) => write!(f, "the function `{}`", closure.function.name()),
            Shape::Group(GroupKind::Range, _) => f.write_str("a range"),
            Shape::Group(GroupKind::Tuple(_), items) => {
                let shown: Vec<_> = items.iter().take(SHOWN).map(Shape::to_string).collect();
                let end = match items.len() {
                    1 => ",",
                    0..=SHOWN => "",
                    _ => ", ...",
                };
                write!(f, "({}{end})", shown.join(", "))
            }
            Shape::Static(object) => f.write_str(&object.describe()),
        }
    }
}
