//! Aggregates of rows.
//!
//! Each warp takes a running aggregate of its tile that starts afresh at each row. It leaves the state of each row that
//! ends inside the tile, and that of the row which holds the tile's last entry: its *tail*. A second kernel combines a
//! row's tails with its end. The grouping follows from the pattern alone, so each run gives the same bits.

use kdrv_dialects::{BitsFn, Builder, IndexKind, Predicate, Scalar, ShuffleKind, Value, VoteKind};

use super::entries::{Pass, Root, States, Sweep, combine_range};
use super::matrix::Matrix;
use super::tile::{RUN, TILE, tiles};
use crate::array::geometry::{THREADS, WARP};
use crate::array::lower::kernel::{Kernel, Launch};
use crate::array::lower::monoid::{Monoid, State, choose};
use crate::array::lower::threads::{Counting, across_lanes, load_state, shuffle, store_state, thread};

/// A row with more tails than this has a whole warp combine them.
const FEW_TAILS: usize = 16;

pub struct ByRow<'r, 'm> {
    root: &'r Root<'m>,
    ends: States,
    tails: States,
}

pub fn gather<'r, 'm>(pass: &Pass<'_, 'm>, sweep: &mut Sweep<'_, 'm>, root: &'r Root<'m>) -> ByRow<'r, 'm> {
    let (kernel, dealt, tile) = (sweep.kernel, sweep.tile, sweep.runs);
    let (monoid, layers) = (root.monoid(), sweep.layers.clone());
    let (b, word) = (kernel.b, tile.matrix.word);
    // The cells come first, so that their loads are in flight during the search for rows.
    let cells: Vec<_> = layers.iter().map(|&layer| sweep.cells(root, layer)).collect();
    let key = |entry: usize| b.select(tile.inside[entry], b.cast(tile.rows()[entry], word), b.int(word, -1));
    let keys: Vec<_> = (0..RUN).map(key).collect();
    let after = shuffle(b, ShuffleKind::Down, &keys[..1], b.i64(1))[0];
    let is_last_lane = b.cmp(Predicate::Eq, tile.lane, b.count_of(WARP - 1));

    let model = monoid.identity(b);
    let (ends, tails) = (pass.states(&model, pass.extent(0)), pass.states(&model, tiles(pass.lowering, pass.pattern)));
    let running = |cells: &Vec<Value<'m>>| {
        let states = (0..RUN).map(|entry| monoid.lift(b, cells[entry], || dealt.columns()[entry])).collect();
        running_by_key(b, monoid, tile.lane, &keys, dealt.as_runs(states))
    };
    let running: Vec<_> = cells.iter().map(running).collect();
    let at = |entry: usize| running.iter().map(|of_layer| of_layer[entry].clone()).collect::<Vec<_>>();
    let leave = |b, of_layers: &[State<'m>], states: &States, item| {
        for (&layer, state) in layers.iter().zip(of_layers) {
            store_state(b, state, &states.arrays(kernel), &pass.slot(kernel, b, item, layer));
        }
    };
    // Each lane holds back the first of its ends, so that one store of the warp takes all of those together.
    let (mut is_holding, mut held) = (b.bool(false), at(0));
    for entry in 0..RUN {
        let differs = b.cmp(Predicate::Ne, keys[entry], keys.get(entry + 1).copied().unwrap_or(after));
        let ends_here = if entry + 1 < RUN { differs } else { b.and(differs, b.not(is_last_lane)) };
        let ends_here = b.and(ends_here, tile.inside[entry]);
        b.when(b.and(ends_here, is_holding), |b| leave(b, &at(entry), &ends, tile.rows()[entry]));
        held = held.iter().zip(at(entry)).map(|(held, own)| choose(b, is_holding, held, &own)).collect();
        is_holding = b.or(is_holding, ends_here);
    }
    b.when(is_holding, |b| leave(b, &held, &ends, tile.rows()[0]));
    b.when(is_last_lane, |b| leave(b, &at(RUN - 1), &tails, tile.number));
    ByRow { root, ends, tails }
}

/// Each state combined with the earlier ones in the warp that have its key. Equal keys are neighbours.
fn running_by_key<'m>(
    b: Builder<'m>,
    monoid: Monoid<'m>,
    lane: Value<'m>,
    keys: &[Value<'m>],
    mut states: Vec<State<'m>>,
) -> Vec<State<'m>> {
    let equal = |one, other| b.cmp(Predicate::Eq, one, other);
    let joined = |holds, earlier: &State<'m>, own: &State<'m>| choose(b, holds, &monoid.combine(b, earlier, own), own);
    let from_below = |distance: usize, state: &State<'m>| {
        let fetch = |values: &[Value<'m>]| shuffle(b, ShuffleKind::Up, values, b.count_of(distance));
        (b.cmp(Predicate::Ge, lane, b.count_of(distance)), fetch(&keys[RUN - 1..])[0], fetch(state))
    };
    for entry in 1..RUN {
        states[entry] = joined(equal(keys[entry - 1], keys[entry]), &states[entry - 1], &states[entry]);
    }
    for step in 0..WARP.ilog2() {
        let (exists, key, earlier) = from_below(1 << step, &states[RUN - 1]);
        states[RUN - 1] = joined(b.and(exists, equal(key, keys[RUN - 1])), &earlier, &states[RUN - 1]);
    }
    let (exists, key, earlier) = from_below(1, &states[RUN - 1]);
    for entry in 0..RUN - 1 {
        states[entry] = joined(b.and(exists, equal(key, keys[entry])), &earlier, &states[entry]);
    }
    states
}

pub fn finish<'m>(pass: &Pass<'_, 'm>, gathered: &[ByRow<'_, 'm>]) {
    if gathered.is_empty() {
        return;
    }
    let (kernel, outputs) = (Kernel::new(pass.lowering, pass.op), pass.extent(0).times(pass.layers.clone()));
    let (b, matrix) = (kernel.b, Matrix::new(&kernel, pass.pattern));
    let (output, inside) = b.clamped(b.index(IndexKind::Global, 0), kernel.size(b, &outputs));
    let (row, layer) = b.div_mod(output, kernel.size(b, &pass.layers));
    let (start, end) = matrix.span(b, row);
    let (first_tile, (last_tile, rest)) = (b.div_mod(start, b.count_of(TILE)).0, b.div_mod(end, b.count_of(TILE)));
    let has_end = b.and(b.cmp(Predicate::Lt, start, end), b.not(b.equals_zero(rest)));

    for ByRow { root, ends, tails } in gathered {
        let monoid = root.monoid();
        let tail = |b, tile, layer| load_state(b, &tails.arrays(&kernel), &pass.slot(&kernel, b, tile, layer));
        // It comes first, so that its load is in flight with those of the tails.
        let last = b.if_else(has_end, |b| load_state(b, &ends.arrays(&kernel), &[output]), |b| monoid.identity(b));
        let tails = combine_tails(b, monoid, [first_tile, b.select(inside, last_tile, first_tile), layer], tail);
        let state = choose(b, has_end, &monoid.combine(b, &tails, &last), &tails);
        let first_missing = |b: Builder<'m>| {
            matrix.leading(b, b.sub(end, start), |b, column| {
                b.cmp(Predicate::Eq, b.cast(b.load(matrix.columns(), &[b.add(start, column)]), Scalar::I64), column)
            })
        };
        b.when(inside, |b| pass.conclude((matrix, b), root, [row, layer], (state, b.sub(end, start)), first_missing));
    }
    kernel.launch(Launch::new(outputs.over(THREADS), THREADS, "combines the parts of each row".into()));
}

/// The combination of a layer's tails from tile `first` to below `last`. The whole warp must come here.
fn combine_tails<'m>(
    b: Builder<'m>,
    monoid: Monoid<'m>,
    [first, last, layer]: [Value<'m>; 3],
    tail: impl Fn(Builder<'m>, Value<'m>, Value<'m>) -> State<'m>,
) -> State<'m> {
    let is_long = b.cmp(Predicate::Gt, b.sub(last, first), b.count_of(FEW_TAILS));
    let own = combine_range(b, monoid, ([first, b.select(is_long, first, last)], 1), |b, tile| tail(b, tile, layer));
    let (long, lane) =
        (b.vote(VoteKind::Ballot, b.int(Scalar::U32, u32::MAX), is_long), b.div_mod(thread(b), b.count_of(WARP)).1);
    let turns = b.cast(b.bits(BitsFn::Popc, long), Scalar::I64);
    let mut carried = b.fold([b.i64(0), turns, b.i64(1)], vec![own, vec![long]], |b, _, carried| {
        let waiting = carried[1][0];
        let owner = b.sub(b.cast(b.bits(BitsFn::Ffs, waiting), Scalar::I64), b.i64(1));
        let asked = shuffle(b, ShuffleKind::Index, &[first, last, layer], owner);
        let share =
            combine_range(b, monoid, ([b.add(asked[0], lane), asked[1]], WARP), |b, tile| tail(b, tile, asked[2]));
        let state = choose(b, b.cmp(Predicate::Eq, lane, owner), &across_lanes(b, monoid, share, WARP), &carried[0]);
        vec![state, vec![b.and(waiting, b.sub(waiting, b.int(Scalar::U32, 1)))]]
    });
    carried.swap_remove(0)
}
