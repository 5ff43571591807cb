//! Works out the facts of a launch. This runs on every launch, so it looks at shapes and addresses only.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{Arg, ArrayFacts, DeviceArray, Facts, LaunchShape};

const LARGE_LAUNCH: u64 = 1 << 18;
const HUGE_LAUNCH: u64 = 1 << 21;
const NARROW_AXIS: u64 = 512;
const CAPACITIES: [u16; 4] = [256, 1024, 4096, 8192];
const MAX_EXTENT_32: u64 = 1 << 30;
const VECTOR_BYTES: u64 = 16;

impl Facts {
    /// Everything that holds for this launch.
    ///
    /// `written` says, for each *array* argument, whether the kernel may write it. One that it omits counts as written.
    pub fn observe(shape: &LaunchShape, args: &[Arg], written: &[bool]) -> Facts {
        let arrays = || args.iter().filter_map(Arg::array);
        let spans: SmallVec<[Range<u64>; 16]> = arrays().map(DeviceArray::span).collect();
        let is_written = |index: usize| written.get(index).copied().unwrap_or(true);
        let conflict = |one: usize, other: usize| {
            one != other && (is_written(one) || is_written(other)) && overlap(&spans[one], &spans[other])
        };
        let arrays = arrays().enumerate().map(|(index, array)| {
            let unit_axis = unit_axis(array);
            let conflicts_with_itself = is_written(index) && may_overlap_itself(array);
            let inner = inner_extent(array);
            let size = array.shape().iter().fold(1, |size: usize, &extent| size.saturating_mul(extent));
            ArrayFacts {
                inner,
                packed: inner.is_some() && is_packed(array, unit_axis),
                capacity: CAPACITIES.into_iter().find(|&most| size <= most.into()),
                unit_axis,
                aligned: is_aligned(array, unit_axis),
                disjoint: !conflicts_with_itself && !(0..spans.len()).any(|other| conflict(index, other)),
                index32: spans[index].end - spans[index].start < 1 << 31
                    && array.shape().iter().all(|&extent| extent as u64 <= MAX_EXTENT_32),
            }
        });
        let large = shape.threads() >= LARGE_LAUNCH;
        Facts {
            block: Some(shape.block),
            large,
            huge: shape.threads() >= HUGE_LAUNCH,
            narrow: [0, 1, 2].map(|axis| large && shape.block[axis] > 1 && shape.total()[axis] < NARROW_AXIS),
            grid32: shape.total().iter().all(|&threads| threads <= MAX_EXTENT_32),
            arrays: arrays.collect(),
        }
    }
}

fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

/// The last axis whose stride is one element, preferring one that is long enough to walk along.
fn unit_axis(array: &DeviceArray) -> Option<usize> {
    let is_unit = |&axis: &usize| array.strides()[axis] == array.element().bytes() as isize;
    (0..array.rank()).filter(is_unit).max_by_key(|&axis| array.shape()[axis] > 1)
}

fn inner_extent(array: &DeviceArray) -> Option<u8> {
    if let [.., _, inner @ 2..=4] = *array.shape() { Some(inner as u8) } else { None }
}

fn is_packed(array: &DeviceArray, unit_axis: Option<usize>) -> bool {
    let (last, bytes) = (array.rank() - 1, array.element().bytes());
    let others_align =
        array.axes().take(last - 1).all(|(extent, stride)| extent <= 1 || (stride as u64).is_multiple_of(VECTOR_BYTES));
    let is_contiguous = unit_axis == Some(last) && array.strides()[last - 1] == (array.shape()[last] * bytes) as isize;
    is_contiguous && others_align && array.location().is_multiple_of(VECTOR_BYTES)
}

fn is_aligned(array: &DeviceArray, unit_axis: Option<usize>) -> bool {
    let keeps_alignment = |(axis, (extent, stride)): (usize, (usize, isize))| {
        Some(axis) == unit_axis || extent <= 1 || (stride as u64).is_multiple_of(VECTOR_BYTES)
    };
    array.location().is_multiple_of(VECTOR_BYTES) && array.axes().enumerate().all(keeps_alignment)
}

/// False only if each axis steps over everything that the axes with smaller strides cover.
fn may_overlap_itself(array: &DeviceArray) -> bool {
    if array.is_empty() {
        return false;
    }
    let long_axes = array.axes().filter(|&(extent, _)| extent > 1);
    let mut axes: SmallVec<[_; 4]> = long_axes.map(|(extent, stride)| (stride.unsigned_abs(), extent)).collect();
    axes.sort_unstable();
    let mut covered = array.element().bytes();
    axes.into_iter().any(|(stride, extent)| {
        let overlaps = stride < covered;
        covered += stride * (extent - 1);
        overlaps
    })
}
