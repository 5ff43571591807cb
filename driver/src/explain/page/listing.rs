//! A stage's code, line by line, with the places in the source that each line came from.

use std::collections::HashMap;

use super::diff;
use crate::locations::{Place, leading_number, split_debug_id, split_locations};

#[derive(Clone)]
pub(super) struct Line {
    pub(super) text: String,
    /// Where it was written, and then the calls through which it was inlined.
    pub(super) places: Vec<Place>,
}

pub(super) type Listing = Vec<Line>;

pub(super) fn of_mlir(text: &str) -> Listing {
    let (mut lines, mut open) = (Listing::new(), Vec::new());
    for (text, places) in text.lines().map(split_locations) {
        // An op with regions has its location after the last of them.
        match (text.trim_start().starts_with('}'), text.ends_with('{')) {
            (false, true) => open.push(lines.len()),
            (true, false) => open.pop().into_iter().for_each(|head: usize| lines[head].places.clone_from(&places)),
            _ => {}
        }
        lines.push(Line { text, places });
    }
    lines
}

/// `marked` is `plain` compiled with line information, whose numbers are those of the lines of `origin`.
pub(super) fn of_llvm(plain: &str, marked: &str, origin: &[Line]) -> Listing {
    let node = |line: &str| {
        let (id, node) = line.strip_prefix('!')?.split_once("!DILocation(line: ")?;
        Some((leading_number(id)?, leading_number(node)?))
    };
    let numbers: HashMap<_, _> = marked.lines().filter_map(node).collect();
    let marked =
        marked.lines().map(split_debug_id).map(|(text, id)| (text, id.and_then(|id| numbers.get(&id).copied())));
    aligned(plain, marked, origin)
}

/// As `of_llvm`.
pub(super) fn of_ptx(plain: &str, marked: &str, origin: &[Line]) -> Listing {
    let mut number = None;
    let marked = marked.lines().map(|line| {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [".loc", _, line, ..] => number = line.parse().ok(),
            [label] if label.starts_with("$L__func_end") => number = None,
            _ => {}
        }
        (line.to_owned(), number.filter(|_| line.starts_with('\t')))
    });
    aligned(plain, marked, origin)
}

/// Line information may itself change the code, so what is shown is `plain`, and a line with no twin has no place.
fn aligned(plain: &str, marked: impl Iterator<Item = (String, Option<u32>)>, origin: &[Line]) -> Listing {
    let (marked, numbers): (Vec<_>, Vec<_>) = marked.unzip();
    let mut lines: Listing = plain.lines().map(|text| Line { text: text.into(), places: Vec::new() }).collect();
    let bare: Vec<_> = plain.lines().map(|line| split_debug_id(line).0).collect();
    for (here, there) in diff::twins(&bare, &marked) {
        if let Some(from) = numbers[there].and_then(|number| origin.get((number as usize).checked_sub(1)?)) {
            lines[here].places.clone_from(&from.places);
        }
    }
    lines
}
