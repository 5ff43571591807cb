//! Vector clocks over millions of threads.
//!
//! A clock says, of threads, warps and blocks, the time before which their accesses are known to be done. It is a
//! persistent trie, so a copy is free, and joining two clocks costs only what they do not share.

use std::sync::Arc;

use crate::sim::warp::LANES;

/// A thread, by its block's place in the grid and its own in the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ThreadId {
    pub(crate) block: u32,
    pub(crate) thread: u16,
}

/// Threads that synchronise together, from the fewest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Group {
    Thread,
    Warp,
    Block,
    Grid,
}

impl ThreadId {
    /// The smallest group that holds both.
    pub(super) fn group_with(self, other: ThreadId) -> Group {
        match () {
            () if self.block != other.block => Group::Grid,
            () if self.warp() != other.warp() => Group::Block,
            () if self != other => Group::Warp,
            () => Group::Thread,
        }
    }

    fn warp(self) -> u16 {
        self.thread / LANES as u16
    }

    /// Names its group. An odd factor keeps keys distinct, and spreads them over the trie.
    fn key(self, group: Group) -> u64 {
        let (block, member) = match group {
            Group::Thread => (self.block, self.thread),
            Group::Warp => (self.block, self.warp()),
            Group::Block => (self.block, 0),
            Group::Grid => (0, 0),
        };
        (u64::from(block) << 18 | u64::from(member) << 2 | group as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    }
}

#[derive(Clone, Default)]
pub(super) struct Clock(Option<Arc<Node>>);

enum Node {
    Leaf {
        key: u64,
        time: u64,
    },
    /// By one bit of the key, from the highest.
    Fork([Clock; 2]),
}

impl Clock {
    /// All that this group of `member`'s did before `time`.
    pub(super) fn of(member: ThreadId, group: Group, time: u64) -> Clock {
        Clock(Some(Arc::new(Node::Leaf { key: member.key(group), time })))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether it knows of what `thread` did at `time`.
    pub(super) fn covers(&self, thread: ThreadId, time: u64) -> bool {
        let groups = [Group::Block, Group::Warp, Group::Thread, Group::Grid];
        !self.is_empty() && groups.into_iter().any(|group| time < self.time_of(thread.key(group)))
    }

    pub(super) fn join(&mut self, other: &Clock) {
        *self = self.joined(other, 0);
    }

    pub(super) fn is(&self, other: &Clock) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    fn time_of(&self, wanted: u64) -> u64 {
        let (mut clock, mut depth) = (self, 0);
        loop {
            match clock.0.as_deref() {
                Some(Node::Fork(halves)) => (clock, depth) = (&halves[side(wanted, depth)], depth + 1),
                Some(&Node::Leaf { key, time }) if key == wanted => return time,
                _ => return 0,
            }
        }
    }

    fn joined(&self, other: &Clock, depth: u32) -> Clock {
        match (self.0.as_deref(), other.0.as_deref()) {
            _ if self.is_empty() || self.is(other) => other.clone(),
            (_, None) => self.clone(),
            (Some(Node::Leaf { key, time }), Some(Node::Leaf { key: other_key, time: other_time }))
                if key == other_key =>
            {
                if time > other_time { self } else { other }.clone()
            }
            _ => {
                let halves = [0, 1].map(|side| self.half(side, depth).joined(other.half(side, depth), depth + 1));
                let is_unchanged =
                    |whole: &&Clock| [0, 1].iter().all(|&side| whole.half(side, depth).is(&halves[side]));
                [other, self]
                    .into_iter()
                    .find(is_unchanged)
                    .cloned()
                    .unwrap_or_else(|| Clock(Some(Arc::new(Node::Fork(halves)))))
            }
        }
    }

    fn half(&self, wanted: usize, depth: u32) -> &Clock {
        static EMPTY: Clock = Clock(None);
        match self.0.as_deref() {
            Some(Node::Fork(halves)) => &halves[wanted],
            Some(&Node::Leaf { key, .. }) if side(key, depth) == wanted => self,
            _ => &EMPTY,
        }
    }
}

fn side(key: u64, depth: u32) -> usize {
    (key << depth >> 63) as usize
}
