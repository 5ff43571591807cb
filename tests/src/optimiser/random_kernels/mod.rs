//! Seeded random kernels, free of races, whose tuned variants must leave the bytes that the kernel as written does.
//!
//! `KDRV_SEEDS=100..2000` runs other seeds. A failure prints a fixture.

mod cooperation;
mod expressions;
mod statements;

use std::fmt::Write;
use std::ops::Range;

use fastrand::Rng;

use crate::harness::Fixture;
use statements::Within;

const VARIABLES: [&str; 3] = ["a", "b", "c"];
const HEAD: &str = "\
from kdrv import cuda, int16, int32, int64, uint8, uint32, uint64
@cuda.jit(device=True)
def read(x, at):
    return int64(x[at]) if -x.size <= at < x.size else -1
@cuda.jit
def kernel(x, field, n, out, image, cells, bins, sums, counter, taken):";

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Independent,
    Atomic,
    Cooperating,
}

struct Writer {
    rng: Rng,
    text: String,
    /// The thread indices, parameters and loop counters that are in scope.
    names: Vec<String>,
    block: [usize; 3],
    cooperates: bool,
    has_atomics: bool,
    /// Accesses are contiguous and guards are on indices, so that neighbours can share a thread and merge their accesses.
    is_tidy: bool,
    /// The operation on each of `cells`. The first is that on `bins` too.
    atomic_kinds: [&'static str; 3],
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn fresh_name(&self) -> String {
        format!("k{}", self.text.len())
    }

    fn block_size(&self) -> usize {
        self.block.iter().product()
    }

    fn lines(&mut self, indent: usize, lines: &str) {
        lines.lines().for_each(|line| writeln!(self.text, "{}{line}", "    ".repeat(indent)).unwrap());
    }

    /// `axis` is the one along which `i` runs.
    fn launch(&mut self, axis: usize) {
        let mut grid = [self.pick(&[1, 2]), 1, 1];
        self.rng.shuffle(&mut grid);
        grid[axis] = self.rng.usize(1..4);
        let total = [0, 1, 2].map(|axis| grid[axis] * self.block[axis]);
        let rows = total.iter().product::<usize>() / total[axis];
        let columns = if self.rng.u8(..5) == 0 { total[axis] + 1 } else { total[axis].next_multiple_of(16) };
        let [element, output, pixel] = [0; 3].map(|_| self.pick(&["int32", "int64", "uint8", "int16"]));
        let [cell, bin, ticket] = [0; 3].map(|_| self.pick(&["int32", "int64", "uint32", "uint64"]));
        let (real, skip) = (self.pick(&["float32", "float64"]), self.pick(&[0, 0, 0, 1]));
        let (size, n, channels) = (self.rng.usize(1..200), self.rng.i32(-2..99), self.rng.usize(2..6));
        let (block, shared) = (self.block, if self.cooperates { 8 * self.block_size() } else { 0 });
        let script = format!(
            "x = array({element}, {size} + {skip}, (i * 37) % 101)\n\
             field = array({element}, ({rows} + 2, {columns} + 16), 7 * i + j)\n\
             out = array({output}, ({rows}, {columns}), 1)\n\
             image = array({pixel}, ({rows}, {columns}, {channels}), j + 50 * k)\n\
             cells, bins, sums = array({cell}, 3, 77), array({bin}, 7, 77), array({real}, 3, 0)\n\
             counter, taken = array({ticket}, 1, 0), array(int32, 61, 0)\n\
             kernel[{grid:?}, {block:?}, 0, {shared}](x[{skip}:], field, {n}, out, image, \
             cells, bins, sums, counter, taken)\n\
             expect(x, x[i])"
        );
        script.lines().for_each(|line| self.lines(0, &format!("#: {line}")));
    }
}

fn fixture_text(family: Family, seed: u64) -> String {
    let names = ["i", "i", "row", "n", "cuda.threadIdx.x", "cuda.blockIdx.x", "cuda.blockIdx.y", "cuda.gridDim.x"];
    let (mut rng, cooperates) = (Rng::with_seed(3 * seed + family as u64), family == Family::Cooperating);
    let kinds = ["add", "add", "add", "sub", "max", "min", "and_", "or_", "xor"];
    let mut writer = Writer {
        text: String::new(),
        names: names.map(String::from).into(),
        block: [1; 3],
        cooperates,
        has_atomics: family == Family::Atomic || (cooperates && rng.bool()),
        is_tidy: seed.is_multiple_of(2),
        atomic_kinds: [0; 3].map(|_| kinds[rng.usize(..kinds.len())]),
        rng,
    };
    let axis = writer.pick(&[0, 0, 0, 0, 0, 1, 1, 2]);
    if cooperates {
        let blocks = [[64, 1, 1], [128, 1, 1], [96, 1, 1], [16, 8, 1], [32, 4, 1], [8, 4, 4], [48, 4, 1], [10, 5, 1]];
        writer.block = writer.pick(&blocks);
    } else {
        writer.block = writer.pick(&[[8, 2, 1], [32, 2, 1], [33, 2, 1], [6, 2, 3], [64, 1, 1], [16, 1, 2]]);
        writer.block.swap(0, axis);
    }

    let (indices, inner) = [("i, row, plane", 1), ("row, i, plane", 0), ("row, plane, i", 0)][axis];
    writer.lines(0, HEAD);
    writer.lines(1, &format!("{indices} = cuda.grid(3)\nrow += plane * cuda.gridsize(3)[{inner}]\na, b, c = 1, n, i"));
    if cooperates {
        writer.declare_shared();
        writer.steps(1);
    } else {
        writer.block(1, Within::Kernel);
    }
    writer.lines(1, "out[row, i] ^= a + b + c");
    writer.launch(axis);
    writer.text
}

/// Runs the seeds, among which the optimiser must say each of `reached` at least once.
fn check(family: Family, usual: Range<u64>, reached: &[&str]) {
    let chosen = std::env::var("KDRV_SEEDS").ok().map(|seeds| {
        let (first, end) = seeds.split_once("..").expect("KDRV_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let mut applied = Vec::new();
    for seed in chosen.clone().unwrap_or(usual) {
        let text = fixture_text(family, seed);
        let outcome = Fixture::from_text("random", &text).launch_everywhere();
        applied.extend(outcome.unwrap_or_else(|why| panic!("seed {seed}: {why}\n{text}")));
    }
    for words in reached.iter().filter(|_| chosen.is_none()) {
        assert!(applied.iter().any(|message| message.contains(words)), "no seed led to {words:?}");
    }
}

#[test]
fn independent_threads_agree_with_the_kernel_as_written() {
    check(Family::Independent, 0..10, &["neighbouring logical threads", "apart along", "are one access"]);
}

#[test]
fn combined_atomics_agree_with_the_kernel_as_written() {
    check(Family::Atomic, 0..7, &["by thread, warp and block", "in shared memory", "one atomic on `counter`"]);
}

#[test]
fn cooperating_threads_agree_with_the_kernel_as_written() {
    check(Family::Cooperating, 0..8, &["one warp runs a logical block", "threads run a logical block", "is padded"]);
}
