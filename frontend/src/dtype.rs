//! What an array may hold besides numbers, and how each such item lies in memory.

use std::fmt;
use std::sync::Arc;

use kdrv_runtime::Scalar;

use crate::syntax::Name;

/// The type of an array's items.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dtype {
    /// A number.
    Number(Scalar),
    /// A date or a duration, stored as an int64.
    Time(Time),
    /// A string of at most `length` characters, padded with zeros.
    Text {
        /// Whether a character takes four bytes, as in NumPy's `U`, or one, as in its `S`.
        wide: bool,
        /// How many characters there is room for.
        length: usize,
    },
    /// One to four numbers, such as `cuda.float32x4`.
    Vector(Scalar, usize),
    /// A structure, and what its address is known to be a multiple of.
    Record(Arc<Record>, usize),
    /// A number or a time in a packed record, which is moved one byte at a time.
    Unaligned(Arc<Dtype>),
}

/// NumPy's `datetime64` or `timedelta64`, at one unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time {
    pub(crate) is_date: bool,
    /// A position in [`UNITS`]. `None` takes the unit of whatever it meets.
    pub(crate) unit: Option<usize>,
}

/// Each unit of time, and how many of it the one before holds. A month is no whole number of weeks.
const UNITS: [(&str, i64); 13] = [
    ("Y", 0),
    ("M", 12),
    ("W", 0),
    ("D", 7),
    ("h", 24),
    ("m", 60),
    ("s", 60),
    ("ms", 1000),
    ("us", 1000),
    ("ns", 1000),
    ("ps", 1000),
    ("fs", 1000),
    ("as", 1000),
];

/// The layout of a structured dtype.
#[derive(Debug, PartialEq, Eq)]
pub struct Record {
    pub(crate) fields: Vec<Field>,
    size: usize,
}

/// One member of a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// What kernels call it.
    pub name: Name,
    /// How many bytes into the record it starts.
    pub offset: usize,
    /// Its type, or that of its items.
    pub dtype: Dtype,
    /// Empty unless it is an array, which is in C order.
    pub shape: Vec<usize>,
}

const VECTOR_ELEMENTS: [(Scalar, &[&str]); 10] = [
    (Scalar::I8, &["int8x", "char"]),
    (Scalar::I16, &["int16x", "short"]),
    (Scalar::I32, &["int32x", "int"]),
    (Scalar::I64, &["int64x", "long", "longlong"]),
    (Scalar::U8, &["uint8x", "uchar"]),
    (Scalar::U16, &["uint16x", "ushort"]),
    (Scalar::U32, &["uint32x", "uint"]),
    (Scalar::U64, &["uint64x", "ulong", "ulonglong"]),
    (Scalar::F32, &["float32x", "float"]),
    (Scalar::F64, &["float64x", "double"]),
];

impl Time {
    pub(crate) const MONTHS: usize = 1;
    pub(crate) const DAYS: usize = 3;

    /// A date or a duration in NumPy's `unit`, such as `ms` or `generic`.
    pub fn new(is_date: bool, unit: &str) -> Option<Self> {
        let position = UNITS.iter().position(|(name, _)| *name == unit);
        (position.is_some() || unit == "generic").then_some(Self { is_date, unit: position })
    }

    /// How many of the `fine` unit make one of the `coarse`, if that is a fixed number that fits an int64.
    pub(crate) fn ratio(coarse: usize, fine: usize) -> Option<i64> {
        let steps = UNITS.get(coarse + 1..=fine)?;
        steps.iter().try_fold(1i64, |ratio, (_, step)| ratio.checked_mul(*step)).filter(|ratio| *ratio > 0)
    }
}

/// The largest power of two, up to `limit`, that divides `bytes`.
fn alignment_of(bytes: usize, limit: usize) -> usize {
    1 << (bytes | limit).trailing_zeros()
}

impl Dtype {
    /// A record of `size` bytes, or `None` if a field does not lie within it.
    pub fn record(fields: Vec<Field>, size: usize) -> Option<Self> {
        for field in &fields {
            let bytes = field.shape.iter().try_fold(field.dtype.bytes(), |bytes, extent| bytes.checked_mul(*extent))?;
            field.offset.checked_add(bytes).filter(|end| *end <= size)?;
        }
        let widest = fields.iter().map(|field| field.dtype.alignment()).max().unwrap_or(1);
        Some(Self::Record(Arc::new(Record { fields, size }), alignment_of(size, widest)))
    }

    /// Every vector type, with each of its paths.
    pub(crate) fn vectors() -> impl Iterator<Item = (String, Self)> {
        let stems = VECTOR_ELEMENTS.into_iter().flat_map(|(ty, stems)| stems.iter().map(move |stem| (ty, stem)));
        stems.flat_map(|(ty, stem)| (1..=4).map(move |count| (format!("cuda.{stem}{count}"), Self::Vector(ty, count))))
    }

    pub(crate) fn bytes(&self) -> usize {
        let (element, count) = self.storage();
        element.bytes() * count.unwrap_or(1)
    }

    /// What the address of an item is a multiple of.
    pub(crate) fn alignment(&self) -> usize {
        match self {
            Self::Record(_, alignment) => *alignment,
            _ => self.storage().0.alignment(),
        }
    }

    /// The element of the array that holds such items, and the extent of its extra last axis, if it needs one.
    pub(crate) fn storage(&self) -> (Scalar, Option<usize>) {
        match self {
            Self::Number(ty) => (*ty, None),
            Self::Time(_) => (Scalar::I64, None),
            Self::Vector(ty, count) => (*ty, Some(*count)),
            Self::Text { wide, length } => (Scalar::U8, Some(length * if *wide { 4 } else { 1 })),
            Self::Record(record, _) => (Scalar::U8, Some(record.size)),
            Self::Unaligned(inner) => (Scalar::U8, Some(inner.bytes())),
        }
    }

    /// This type, `offset` bytes from an address that is a multiple of `alignment`.
    pub(crate) fn placed(&self, offset: usize, alignment: usize) -> Self {
        let known = alignment_of(offset, alignment);
        match self {
            _ if known >= self.alignment() => self.clone(),
            Self::Record(record, _) => Self::Record(record.clone(), known),
            _ => Self::Unaligned(Arc::new(self.clone())),
        }
    }

    /// The type that the user sees, wherever it lies.
    pub(crate) fn visible(&self) -> &Self {
        if let Self::Unaligned(inner) = self { inner } else { self }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_date { "datetime64" } else { "timedelta64" })?;
        self.unit.map_or(Ok(()), |unit| write!(f, "[{}]", UNITS[unit].0))
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(ty) => ty.fmt(f),
            Self::Time(time) => time.fmt(f),
            Self::Text { wide, length } => write!(f, "{}{length}", if *wide { "U" } else { "S" }),
            Self::Vector(ty, count) => write!(f, "{ty}x{count}"),
            Self::Record(record, _) => {
                let names: Vec<_> = record.fields.iter().map(|field| &*field.name).collect();
                write!(f, "record({})", names.join(", "))
            }
            Self::Unaligned(inner) => write!(f, "unaligned {inner}"),
        }
    }
}
