//! What is known about a launch, in classes coarse enough that few variants cover every launch.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Signature;

/// What holds for a launch, or what a variant needs to hold. The default is nothing: the general variant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Facts {
    /// The exact logical block shape.
    #[serde(skip_serializing_if = "is_default")]
    pub block: Option<[u32; 3]>,
    /// There are at least 2^18 logical threads. This decides profit only, and is never a variant's precondition.
    #[serde(skip_serializing_if = "is_default")]
    pub large: bool,
    /// There are at least 2^21 logical threads. This too decides profit only.
    #[serde(skip_serializing_if = "is_default")]
    pub huge: bool,
    /// For each axis, whether a large launch has under 512 logical threads along it, in blocks with more than one. This
    /// too decides profit only.
    #[serde(skip_serializing_if = "is_default")]
    pub narrow: [bool; 3],
    /// There are at most 2^30 logical threads along each axis.
    #[serde(skip_serializing_if = "is_default")]
    pub grid32: bool,
    /// One for each array argument, in order. Empty if nothing is known of them.
    #[serde(skip_serializing_if = "is_default")]
    pub arrays: Vec<ArrayFacts>,
}

/// What holds for one array argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ArrayFacts {
    /// An axis whose stride is one element, or whose extent is at most 1.
    #[serde(skip_serializing_if = "is_default")]
    pub unit_axis: Option<usize>,
    /// The base, and the stride of every other axis longer than 1, are multiples of 16 bytes.
    #[serde(skip_serializing_if = "is_default")]
    pub aligned: bool,
    /// Its bytes overlap no other argument's unless neither is written, and no two written elements share an address.
    #[serde(skip_serializing_if = "is_default")]
    pub disjoint: bool,
    /// Every extent is at most 2^30, and it spans fewer than 2^31 bytes.
    #[serde(skip_serializing_if = "is_default")]
    pub index32: bool,
    /// The extent of the last of several axes, if it is from 2 to 4, as that of interleaved channels is.
    #[serde(skip_serializing_if = "is_default")]
    pub inner: Option<u8>,
    /// That axis and the one before it are contiguous together, and the base and every other stride are multiples of 16.
    #[serde(skip_serializing_if = "is_default")]
    pub packed: bool,
    /// It has at most this many elements: 256, 1024, 4096 or 8192.
    #[serde(skip_serializing_if = "is_default")]
    pub capacity: Option<u16>,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Facts {
    /// The facts of the usual launch: large, contiguous, aligned, disjoint and within 32 bits.
    pub fn usual(signature: &Signature, block: [u32; 3]) -> Facts {
        let arrays = signature.arrays().map(|array| ArrayFacts {
            unit_axis: array.unit_axis().or(array.rank.checked_sub(1)),
            aligned: true,
            disjoint: true,
            index32: true,
            ..ArrayFacts::default()
        });
        Facts {
            block: Some(block),
            large: true,
            huge: true,
            narrow: [false; 3],
            grid32: true,
            arrays: arrays.collect(),
        }
    }

    /// Whether a launch with these facts may run a variant that needs `needed`.
    pub fn implies(&self, needed: &Facts) -> bool {
        let array = |index: usize| self.arrays.get(index).copied().unwrap_or_default();
        (needed.block.is_none() || needed.block == self.block)
            && self.grid32 >= needed.grid32
            && needed.arrays.iter().enumerate().all(|(index, needed)| array(index).implies(needed))
    }
}

impl ArrayFacts {
    fn implies(&self, needed: &ArrayFacts) -> bool {
        // `aligned` says nothing of the unit axis, so it carries over only where that axis is the same.
        let needs_axis = needed.unit_axis.is_some() || needed.aligned;
        (!needs_axis || self.unit_axis == needed.unit_axis)
            && self.aligned >= needed.aligned
            && self.disjoint >= needed.disjoint
            && self.index32 >= needed.index32
            && needed.inner.is_none_or(|inner| self.inner == Some(inner))
            && self.packed >= needed.packed
            && needed.capacity.is_none_or(|most| self.capacity.is_some_and(|own| own <= most))
    }
}

fn write_list(f: &mut fmt::Formatter<'_>, items: impl IntoIterator<Item = Option<String>>, gap: &str) -> fmt::Result {
    let items: Vec<_> = items.into_iter().flatten().collect();
    if items.is_empty() { f.write_str("none") } else { f.write_str(&items.join(gap)) }
}

impl fmt::Display for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let launch = [
            self.block.map(|[x, y, z]| format!("block {x}x{y}x{z}")),
            self.large.then(|| if self.huge { "huge launch" } else { "large launch" }.into()),
            self.grid32.then(|| "at most 2^30 threads an axis".into()),
        ];
        let arrays = self.arrays.iter().enumerate().map(|(index, array)| Some(format!("array {index}: {array}")));
        write_list(f, launch.into_iter().chain(arrays), "; ")
    }
}

impl fmt::Display for ArrayFacts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let items = [
            self.unit_axis.map(|axis| format!("unit stride on axis {axis}")),
            self.aligned.then(|| "16-byte aligned".into()),
            self.disjoint.then(|| "disjoint".into()),
            self.index32.then(|| "32-bit indices".into()),
            self.inner.map(|inner| format!("{inner} {}channels", if self.packed { "packed " } else { "" })),
            self.capacity.map(|most| format!("at most {most} elements")),
        ];
        write_list(f, items, ", ")
    }
}
