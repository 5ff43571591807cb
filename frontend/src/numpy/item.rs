//! The values that NumPy's functions take and give.

use kdrv_dialects::Scalar;

use super::{RefusalKind, Result};

#[derive(Clone, Debug)]
pub enum Item {
    Array(Array),
    Weak(Weak),
    Bool(bool),
    Dtype(Scalar),
    /// A tuple or a list.
    Tuple(Vec<Item>),
    Text(String),
    None,
    Ellipsis,
    /// The slice `:`.
    Colon,
}

/// A Python number, which takes the type of the array beside it.
#[derive(Clone, Debug)]
pub enum Weak {
    Int(i128),
    Float(f64),
    Complex(f64, f64),
    /// One that the device works out.
    Computed(Array),
    /// One that the caller gives at each call, in each type that [`super::Trace::supplied`] asks for.
    Supplied {
        id: usize,
        default: Scalar,
    },
}

/// A node of the trace, seen through a list of axes, so that transposing and adding an axis cost nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    pub(super) node: usize,
    pub(super) element: Scalar,
    /// The node's axis for each of ours, or `None` for an extent of 1. Those left out must have extent 1.
    pub(super) axes: Vec<Option<usize>>,
}

impl Array {
    pub fn element(&self) -> Scalar {
        self.element
    }

    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    /// Whether the two are views of one array, or the same work.
    pub fn shares(&self, other: &Array) -> bool {
        self.node == other.node
    }

    /// The view that has these of our axes.
    pub(super) fn viewed(&self, axes: impl IntoIterator<Item = Option<usize>>) -> Array {
        Array { axes: axes.into_iter().map(|axis| self.axes[axis?]).collect(), ..*self }
    }

    /// With an extent of 1 at each of these places of the result.
    pub(super) fn expanded(&self, places: &[usize]) -> Array {
        let mut own = 0..;
        self.viewed((0..self.rank() + places.len()).map(|axis| if places.contains(&axis) { None } else { own.next() }))
    }
}

impl Weak {
    /// Its type when it stands alone.
    pub(super) fn default_type(&self) -> Scalar {
        match self {
            Weak::Int(whole) if *whole > i64::MAX.into() => Scalar::U64,
            Weak::Int(_) => Scalar::I64,
            Weak::Float(_) => Scalar::F64,
            Weak::Complex(..) => Scalar::C128,
            Weak::Computed(array) => array.element,
            Weak::Supplied { default, .. } => *default,
        }
    }
}

impl From<Array> for Item {
    fn from(array: Array) -> Item {
        Item::Array(array)
    }
}

impl Item {
    /// A number that is known at run time, as a Python number. Anything else stays as it is.
    pub fn weakened(self) -> Item {
        match self {
            Item::Array(array) if array.rank() == 0 && array.element != Scalar::Bool => {
                Item::Weak(Weak::Computed(array))
            }
            other => other,
        }
    }

    pub(super) fn int(whole: i128) -> Item {
        Item::Weak(Weak::Int(whole))
    }

    pub(super) fn float(real: f64) -> Item {
        Item::Weak(Weak::Float(real))
    }

    /// The value of a real constant.
    pub(super) fn as_float(&self) -> Option<f64> {
        match *self {
            Item::Weak(Weak::Int(whole)) => Some(whole as f64),
            Item::Weak(Weak::Float(real)) => Some(real),
            _ => None,
        }
    }

    pub(super) fn rank(&self) -> usize {
        if let Item::Array(array) = self { array.rank() } else { 0 }
    }

    /// Its dtype when it stands alone.
    pub(super) fn element(&self) -> Result<Scalar> {
        match self {
            Item::Array(array) => Ok(array.element),
            Item::Weak(weak) => Ok(weak.default_type()),
            Item::Bool(_) => Ok(Scalar::Bool),
            _ => self.mismatch("an array or a number"),
        }
    }

    pub(super) fn to_int(&self) -> Result<i128> {
        if let Item::Weak(Weak::Int(whole)) = self { Ok(*whole) } else { self.mismatch("a constant integer") }
    }

    pub(super) fn to_flag(&self) -> Result<bool> {
        match self {
            Item::Bool(flag) => Ok(*flag),
            Item::Weak(Weak::Int(whole)) => Ok(*whole != 0),
            _ => self.mismatch("`True` or `False`"),
        }
    }

    pub(super) fn to_dtype(&self) -> Result<Scalar> {
        let known = match self {
            Item::Dtype(ty) => Some(*ty),
            Item::Text(name) => super::promotion::dtype_named(name),
            _ => None,
        };
        known.map_or_else(|| self.mismatch("a dtype of numbers"), Ok)
    }

    /// An axis of an array of this rank, counted from the front.
    pub(super) fn to_axis(&self, rank: usize) -> Result<usize> {
        let axis = self.to_int()?;
        let counted = usize::try_from(if axis < 0 { axis + rank as i128 } else { axis }).ok();
        let outside = || RefusalKind::Axis.because(format!("axis {axis} is out of bounds for an array of rank {rank}"));
        counted.filter(|&axis| axis < rank).ok_or_else(outside)
    }

    /// One axis or a tuple of them, in the order given.
    pub(super) fn to_axes(&self, rank: usize) -> Result<Vec<usize>> {
        let axes = self.members().iter().map(|axis| axis.to_axis(rank)).collect::<Result<Vec<_>>>()?;
        match (1..axes.len()).find(|&at| axes[..at].contains(&axes[at])) {
            Some(at) => Err(RefusalKind::Value.because(format!("axis {} is repeated", axes[at]))),
            None => Ok(axes),
        }
    }

    /// Those of a tuple, or else itself.
    pub(super) fn members(&self) -> &[Item] {
        if let Item::Tuple(members) = self { members } else { std::slice::from_ref(self) }
    }

    pub(super) fn mismatch<T>(&self, wanted: &str) -> Result<T> {
        let found = match self {
            Item::Array(_) => "an array".into(),
            Item::Weak(Weak::Computed(_) | Weak::Supplied { .. }) => "a number that is known only at run time".into(),
            Item::Weak(Weak::Int(_)) => "an integer".into(),
            Item::Weak(_) => "a float".into(),
            Item::Bool(_) => "a boolean".into(),
            Item::Dtype(ty) => format!("the dtype {ty}"),
            Item::Tuple(_) => "a sequence".into(),
            Item::Text(text) => format!("{text:?}"),
            Item::None => "`None`".into(),
            Item::Ellipsis | Item::Colon => "a slice".into(),
        };
        Err(RefusalKind::Type.because(format!("expected {wanted}, but found {found}")))
    }
}
