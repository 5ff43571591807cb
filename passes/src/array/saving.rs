//! Which maps are stored, so that later passes need not compute them again.
//!
//! In a loop such as `x = x / x.sum()`, each pass would otherwise repeat the cells of all the earlier ones.

use std::collections::{BTreeSet, HashMap, HashSet};

use kdrv_dialects::{Op, Value};

use super::nest::Scope;

/// A map is saved once its cells need the results of this many passes. With more, a loop of divisions is slower.
const MOST_SOURCES: usize = 4;

#[derive(Default)]
pub struct Saving<'m> {
    /// The passes whose results a value's cells are computed from, as far as they need counting.
    sources: HashMap<Value<'m>, BTreeSet<usize>>,
    /// The pass that stores each saved map.
    saved: HashMap<Op<'m>, usize>,
    /// The only maps that may be saved, once a first grouping has shown which are read.
    useful: Option<HashSet<Value<'m>>>,
}

impl<'m> Saving<'m> {
    /// What to group with again, if a map has been saved and is not among the arrays that passes `read`.
    pub fn again(&self, read: HashSet<Value<'m>>) -> Option<Self> {
        let has_waste = self.saved.keys().any(|op| !read.contains(&op.result()));
        has_waste.then(|| Saving { useful: Some(read), ..Saving::default() })
    }

    /// Notes an op that passes compute for themselves.
    pub fn follow(&mut self, op: Op<'m>) {
        let all: BTreeSet<_> = op.operands().iter().filter_map(|value| self.sources.get(value)).flatten().collect();
        let counted = all.into_iter().take(MOST_SOURCES).copied().collect();
        self.sources.insert(op.result(), counted);
    }

    /// Whether to save an op that has been followed. One that is larger than all that it reads may not fit in memory.
    pub fn pays(&self, scope: &Scope<'_, 'm>, op: Op<'m>) -> bool {
        let is_shared = || op.result().users().windows(2).any(|pair| pair[0] != pair[1]);
        let may_be_read = self.useful.as_ref().is_none_or(|useful| useful.contains(&op.result()));
        self.sources[&op.result()].len() == MOST_SOURCES && may_be_read && is_shared() && {
            let (root, leaves) = scope.trace(op);
            leaves.iter().any(|leaf| leaf.vars() == root.input.vars())
        }
    }

    /// Notes an op whose results later passes read from memory.
    pub fn store(&mut self, op: Op<'m>, pass: usize) {
        self.sources.extend(op.results().into_iter().map(|result| (result, BTreeSet::from([pass]))));
    }

    /// The same for a map that `pays`.
    pub fn save(&mut self, op: Op<'m>, pass: usize) {
        self.store(op, pass);
        self.saved.insert(op, pass);
    }

    pub fn is_stored_before(&self, op: Op<'m>, pass: usize) -> bool {
        self.saved.get(&op).is_some_and(|&own| own < pass)
    }
}
