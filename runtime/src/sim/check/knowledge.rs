//! What a thread knows of others' accesses, and how that spreads.
//!
//! A barrier or a `syncwarp` pools the knowledge of its threads. A fence makes what a thread knows fit to hand over; its
//! next store or atomic leaves that at the address; and a thread that polls the address takes it. The taker needs no
//! fence, as in NVIDIA's own single-pass reduction.

use rustc_hash::FxHashMap;

use super::clock::Clock;

#[derive(Clone, Default)]
pub(super) struct Knowledge {
    pub(super) known: Clock,
    /// The part that a fence has made visible to the block, and the part of that visible to the grid.
    for_block: Clock,
    for_grid: Clock,
}

/// What has been left at each address.
pub(super) type Mailboxes = FxHashMap<u64, Clock>;

impl Knowledge {
    /// What all of these know, and `meeting` too.
    pub(super) fn pooled<'a>(members: impl Iterator<Item = &'a Knowledge>, meeting: &Clock) -> Knowledge {
        let (mut all, mut previous) = (Knowledge::default(), &Knowledge::default());
        for member in members {
            for (pool, (own, last)) in
                all.clocks_mut().into_iter().zip(member.clocks().into_iter().zip(previous.clocks()))
            {
                // Neighbours mostly hold the very same clock.
                if !own.is(last) {
                    pool.join(own);
                }
            }
            previous = member;
        }
        all.known.join(meeting);
        all
    }

    pub(super) fn is_fenced(&self) -> bool {
        !self.for_block.is_empty()
    }

    /// `own` covers the thread's own accesses so far.
    pub(super) fn fence(&mut self, own: &Clock, reaches_grid: bool) {
        self.known.join(own);
        self.for_block = self.known.clone();
        if reaches_grid {
            self.for_grid = self.known.clone();
        }
    }

    /// An atomic adds to what is there, since its readers come after the earlier ones too. A store replaces it.
    pub(super) fn leave(
        &self,
        address: u64,
        replaces: bool,
        in_block: &mut Mailboxes,
        in_grid: Option<&mut Mailboxes>,
    ) {
        for (clock, mailboxes) in [(&self.for_block, Some(in_block)), (&self.for_grid, in_grid)] {
            if let Some(mailboxes) = mailboxes.filter(|_| !clock.is_empty()) {
                let left = mailboxes.entry(address).or_default();
                if replaces { *left = clock.clone() } else { left.join(clock) }
            }
        }
    }

    pub(super) fn take(&mut self, address: u64, in_block: &Mailboxes, in_grid: Option<&Mailboxes>) {
        if let Some(left) = in_grid.and_then(|mailboxes| mailboxes.get(&address)) {
            join_all(self.clocks_mut(), left);
        }
        if let Some(left) = in_block.get(&address) {
            join_all([&mut self.known, &mut self.for_block], left);
        }
    }

    fn clocks(&self) -> [&Clock; 3] {
        [&self.known, &self.for_block, &self.for_grid]
    }

    fn clocks_mut(&mut self) -> [&mut Clock; 3] {
        [&mut self.known, &mut self.for_block, &mut self.for_grid]
    }
}

/// Clocks that were the same stay so, which keeps later joins short.
fn join_all<const COUNT: usize>(clocks: [&mut Clock; COUNT], other: &Clock) {
    let (mut before, mut after) = (Clock::default(), other.clone());
    for clock in clocks {
        if !clock.is(&before) {
            before = clock.clone();
            after = clock.clone();
            after.join(other);
        }
        *clock = after.clone();
    }
}
