//! What is remembered of one element, and which accesses to it are a race.
//!
//! Two accesses race if one writes, and nothing orders them. The exceptions are two atomics; stores of one value; and a
//! hand-off, in which one side polls what the other updates, or stores after a fence.
//!
//! Of many unordered reads or atomics, only the latest is kept, with one each from its warp, its block and the grid.
//! Every race that is reported is thus real. One is missed only if a partial `syncwarp` or a hand-off orders the
//! accesses that were kept, and not one that was dropped.

use smallvec::SmallVec;

use super::clock::ThreadId;

/// How generated code touches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Read,
    /// A read whose value is only stored again, and so may be undefined.
    Copy,
    /// A read that expects other threads to change the element.
    Poll,
    Store,
    /// An atomic whose result is unused.
    Update,
    /// The same, which does not read the element either.
    Replace,
    /// An atomic whose result is used, so that its thread knows of the earlier ones.
    Observe,
}

impl AccessKind {
    pub(crate) const ALL: [Self; 7] =
        [Self::Read, Self::Copy, Self::Poll, Self::Store, Self::Update, Self::Replace, Self::Observe];

    pub(super) fn layer(self) -> Layer {
        match self {
            Self::Read | Self::Copy | Self::Poll => Layer::Reads,
            Self::Store => Layer::Stores,
            Self::Update | Self::Replace | Self::Observe => Layer::Atomics,
        }
    }

    pub(super) fn needs_value(self) -> bool {
        !matches!(self, Self::Copy | Self::Store | Self::Replace)
    }

    pub(super) fn acquires(self) -> bool {
        matches!(self, Self::Poll | Self::Observe)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layer {
    Stores,
    Atomics,
    Reads,
}

#[derive(Clone, Copy)]
pub(super) struct Access {
    pub(super) time: u64,
    pub(super) site: u32,
    pub(super) by: ThreadId,
    pub(super) kind: AccessKind,
    /// Its thread had something to hand over, so a store may be raising a flag.
    pub(super) is_fenced: bool,
    /// It read a value that a store has since replaced.
    pub(super) is_stale: bool,
}

/// From the earliest. Several stores are all of one value.
pub(super) type Trace = SmallVec<[Access; 1]>;

/// An element's trace in each [`Layer`], if that has any.
pub(super) struct Cell<'a>(pub(super) [Option<&'a mut Trace>; 3]);

impl Cell<'_> {
    pub(super) fn is_written(&self) -> bool {
        !self.trace(Layer::Stores).is_empty() || !self.trace(Layer::Atomics).is_empty()
    }

    /// Whether this thread's latest read of it was at this site.
    pub(super) fn was_read(&self, by: ThreadId, site: u32) -> bool {
        self.trace(Layer::Reads).iter().any(|read| (read.by, read.site) == (by, site))
    }

    /// Remembers `new`, or gives an access that it races with. `is_silent` says that it stores the value which is there.
    pub(super) fn admit(&mut self, new: Access, is_silent: bool, is_known: impl Fn(&Access) -> bool) -> Option<Access> {
        let races = |old: &&Access| !is_hand_off(old, &new) && !is_hand_off(&new, old) && !is_known(old);
        let [stores, atomics, reads] = [Layer::Stores, Layer::Atomics, Layer::Reads].map(|layer| self.trace(layer));
        match new.kind.layer() {
            Layer::Reads => {
                // To know of one of the stores is to know the value.
                let store = stores.last().filter(|_| stores.iter().rev().all(|old| races(&old)));
                if let Some(rival) = store.or_else(|| atomics.iter().rfind(races)) {
                    return Some(*rival);
                }
                self.sample(new, is_known);
            }
            Layer::Atomics => {
                if let Some(rival) = ends(stores).find(races).or_else(|| reads.iter().rfind(races)) {
                    return Some(*rival);
                }
                if new.kind == AccessKind::Observe {
                    self.change(Layer::Atomics, Trace::clear);
                    if self.trace(Layer::Stores).last().is_some_and(|store| store.is_fenced) {
                        self.change(Layer::Stores, Trace::clear);
                    }
                }
                self.sample(new, is_known);
            }
            // To put back what it has just read can do no harm that the read itself does not show.
            Layer::Stores if is_silent && reads.last().is_some_and(|read| read.by == new.by && !read.is_stale) => {}
            Layer::Stores => {
                // Each thread that raises a flag has seen it raised by the one before.
                let is_flag = || new.is_fenced && atomics.iter().chain(reads).any(|old| old.kind.acquires());
                let store = ends(stores).find(races).filter(|old| !(old.is_fenced && is_flag()));
                let repeats = is_silent && store.is_some();
                let read = reads.iter().filter(|old| old.is_stale || !repeats).rfind(races);
                if let Some(rival) = store.filter(|_| !repeats).or(read).or_else(|| atomics.iter().rfind(races)) {
                    return Some(*rival);
                }
                if !repeats {
                    self.change(Layer::Stores, Trace::clear);
                    self.change(Layer::Reads, |reads| reads.iter_mut().for_each(|read| read.is_stale = true));
                }
                self.change(Layer::Stores, |stores| {
                    if stores.last().is_some_and(|last| last.by == new.by) {
                        stores.pop();
                    }
                    stores.push(new);
                });
            }
        }
        None
    }

    fn sample(&mut self, new: Access, is_known: impl Fn(&Access) -> bool) {
        self.change(new.kind.layer(), |trace| {
            if let Some(last) = trace.pop().filter(|last| !is_known(last)) {
                trace.retain(|old| old.by.group_with(new.by) != last.by.group_with(new.by));
                trace.push(last);
            }
            trace.push(new);
        });
    }

    fn trace(&self, layer: Layer) -> &[Access] {
        self.0[layer as usize].as_ref().map_or(&[], |trace| trace.as_slice())
    }

    fn change(&mut self, layer: Layer, change: impl FnOnce(&mut Trace)) {
        self.0[layer as usize].as_deref_mut().map(change);
    }
}

/// The latest two and the earliest, which may stand for a million stores.
fn ends(trace: &[Access]) -> impl Iterator<Item = &Access> {
    trace.iter().rev().take(2).chain(trace.first().filter(|_| trace.len() > 2))
}

fn is_hand_off(giver: &Access, taker: &Access) -> bool {
    taker.kind.acquires()
        && match giver.kind.layer() {
            Layer::Stores => giver.is_fenced,
            Layer::Atomics => true,
            Layer::Reads => false,
        }
}
