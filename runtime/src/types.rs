//! The types of kernel arguments.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The type of a number, or of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
    C64,
    C128,
}

/// Each type's size in bytes and its names in Numba, the usual one first. In the order of the enum.
const SCALARS: [(usize, &[&str]); 15] = [
    (1, &["bool", "boolean", "bool_", "b1"]),
    (1, &["int8", "i1", "char"]),
    (2, &["int16", "i2", "short"]),
    (4, &["int32", "i4", "intc"]),
    (8, &["int64", "i8", "intp", "int_", "long_", "longlong", "ssize_t"]),
    (1, &["uint8", "u1", "byte", "uchar"]),
    (2, &["uint16", "u2", "ushort"]),
    (4, &["uint32", "u4", "uintc"]),
    (8, &["uint64", "u8", "uintp", "uint", "ulong", "ulonglong", "size_t"]),
    (2, &["float16", "f2"]),
    (2, &["bfloat16"]),
    (4, &["float32", "f4"]),
    (8, &["float64", "f8", "double"]),
    (8, &["complex64", "c8"]),
    (16, &["complex128", "c16"]),
];

impl Scalar {
    /// Every scalar type.
    pub const ALL: [Scalar; 15] = {
        use Scalar::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, C64, C128]
    };

    /// The type that Numba calls `name`: `float32`, `f4`, `intp`.
    pub fn from_name(name: &str) -> Option<Scalar> {
        Scalar::ALL.into_iter().find(|scalar| scalar.names().contains(&name))
    }

    /// The usual name, such as `float32`.
    pub const fn name(self) -> &'static str {
        self.names()[0]
    }

    /// Every name that Numba has for the type.
    #[doc(hidden)]
    pub const fn names(self) -> &'static [&'static str] {
        SCALARS[self as usize].1
    }

    /// The size in memory.
    pub const fn bytes(self) -> usize {
        SCALARS[self as usize].0
    }

    /// The size in memory, in bits: 8 for `Bool`.
    pub const fn bits(self) -> u32 {
        self.bytes() as u32 * 8
    }

    /// What an element's address must be a multiple of. A complex number is aligned as its parts are.
    pub const fn alignment(self) -> usize {
        if self.is_complex() { self.bytes() / 2 } else { self.bytes() }
    }

    /// Whether this is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self, Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64)
    }

    /// Whether this is an unsigned integer. `Bool` is not.
    pub const fn is_unsigned(self) -> bool {
        matches!(self, Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64)
    }

    /// Whether this is an integer. `Bool` is not.
    pub const fn is_integer(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    /// Whether this is a real floating-point number.
    pub const fn is_float(self) -> bool {
        matches!(self, Scalar::F16 | Scalar::BF16 | Scalar::F32 | Scalar::F64)
    }

    /// Whether this is a complex number.
    pub const fn is_complex(self) -> bool {
        matches!(self, Scalar::C64 | Scalar::C128)
    }

    /// The type of `z.real`.
    #[doc(hidden)]
    pub fn real_part(self) -> Scalar {
        match self {
            Scalar::C64 => Scalar::F32,
            Scalar::C128 => Scalar::F64,
            real => real,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What an array's type promises about its strides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Layout {
    /// Contiguous, with the last axis varying fastest: `float32[:, ::1]`. Contiguous arrays of rank 0 and 1 are `C`.
    C,
    /// Contiguous, with the first axis varying fastest: `float32[::1, :]`.
    F,
    /// Any strides: `float32[:, :]`.
    Any,
}

/// The type of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ArrayType {
    /// The type of its elements.
    pub element: Scalar,
    /// Its number of axes.
    pub rank: usize,
    /// What is known of its strides.
    pub layout: Layout,
}

impl ArrayType {
    /// The axis whose stride the layout fixes at one element.
    pub fn unit_axis(&self) -> Option<usize> {
        match self.layout {
            Layout::C => self.rank.checked_sub(1),
            Layout::F => (self.rank > 0).then_some(0),
            Layout::Any => None,
        }
    }
}

impl fmt::Display for ArrayType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rank == 0 {
            return write!(f, "{}[()]", self.element);
        }
        let axes: Vec<_> =
            (0..self.rank).map(|axis| if self.unit_axis() == Some(axis) { "::1" } else { ":" }).collect();
        write!(f, "{}[{}]", self.element, axes.join(", "))
    }
}

/// The type of a kernel's argument.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ArgType {
    /// A number, passed by value.
    Scalar(Scalar),
    /// An array in device memory.
    Array(ArrayType),
}

impl fmt::Display for ArgType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ArgType::Scalar(scalar) => scalar.fmt(f),
            ArgType::Array(array) => array.fmt(f),
        }
    }
}
