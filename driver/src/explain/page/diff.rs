//! Compares listings. Values are numbered anew at each printing, so a line that differs only in those is unchanged.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline, group_diff_ops};

use super::listing::Line;

/// The unchanged lines on each side of a change.
const CONTEXT: usize = 3;
/// After this a diff is still true, but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Kept,
    Removed,
    Added,
}

pub(super) type Hunk = Vec<(Change, Line)>;

/// There are none if the two are the same.
pub(super) fn hunks(old: &[Line], new: &[Line]) -> Vec<Hunk> {
    let groups = |key: fn(&str) -> String| {
        let [old, new] = [old, new].map(|lines| lines.iter().map(|line| key(&line.text)).collect::<Vec<_>>());
        if old == new { Vec::new() } else { group_diff_ops(compare(&old, &new), CONTEXT) }
    };
    // A pass may change nothing but which values are used.
    let groups = Some(groups(shape)).filter(|found| !found.is_empty()).unwrap_or_else(|| groups(str::to_owned));
    let rows = |op: &DiffOp| {
        let (tag, before, after) = op.as_tag_tuple();
        let (before, change) = if tag == DiffTag::Equal { (0..0, Change::Kept) } else { (before, Change::Added) };
        let removed = old[before].iter().map(|line| (Change::Removed, line.clone()));
        removed.chain(new[after].iter().map(move |line| (change, line.clone())))
    };
    groups.iter().map(|group| group.iter().flat_map(rows).collect()).collect()
}

/// The positions of the lines that the two have in common.
pub(super) fn twins(old: &[String], new: &[String]) -> impl Iterator<Item = (usize, usize)> + use<> {
    let [old, new] = [old, new].map(|lines| lines.iter().map(|line| shape(line)).collect::<Vec<_>>());
    let same = compare(&old, &new).into_iter().filter(|op| op.tag() == DiffTag::Equal);
    same.flat_map(|op| op.old_range().zip(op.new_range()))
}

fn compare(old: &[String], new: &[String]) -> Vec<DiffOp> {
    capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + PATIENCE))
}

/// A line without its indent, and without the numbers in such names as `%12`, `%arg3`, `%4#1` and `!7`.
fn shape(line: &str) -> String {
    let mut in_name = false;
    let is_kept = |c: &char| {
        in_name = matches!(c, '%' | '!' | '^') || (in_name && (c.is_ascii_alphanumeric() || *c == '#'));
        !(in_name && (c.is_ascii_digit() || *c == '#'))
    };
    line.trim_start().chars().filter(is_kept).collect()
}
