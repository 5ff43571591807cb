//! Seeded random kernels, free of races, whose tuned variants must leave the bytes that the kernel as written does.
//!
//! `KDRV_SEEDS=100..2000` runs other seeds. A failure prints a fixture.

use std::fmt::Write;

use fastrand::Rng;

use crate::harness::Fixture;

const VARIABLES: [&str; 3] = ["a", "b", "c"];

struct Writer {
    rng: Rng,
    text: String,
    /// The thread indices, parameters and loop counters that are in scope.
    names: Vec<String>,
}

impl Writer {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    fn name(&mut self) -> String {
        self.names[self.rng.usize(..self.names.len())].clone()
    }

    fn index(&mut self) -> String {
        let (name, other, small) = (self.name(), self.name(), self.rng.i32(1..9));
        match self.rng.u8(..10) {
            0..=2 => "i".into(),
            3 => format!("i + {small}"),
            4 => format!("{name} - {small}"),
            5 => format!("{small} * {name} + {other}"),
            6 => format!("{} - {name}", 4 * small + 63),
            7 => format!("{name} // {small}"),
            _ => name,
        }
    }

    fn value(&mut self, depth: u32) -> String {
        if depth == 0 {
            return match self.rng.u8(..6) {
                0 => self.pick(&["0", "1", "-3", "7", "31", "2147483647", "-4294967296", "1 << 62"]).into(),
                1 | 2 => self.pick(&VARIABLES).into(),
                _ => self.index(),
            };
        }
        let (lhs, rhs) = (self.value(depth - 1), self.value(depth / 2));
        match self.rng.u8(..9) {
            0 => format!("int64({}({lhs}))", self.pick(&["int32", "uint32", "uint8", "int16", "uint64"])),
            1 => format!("{}({lhs}, {rhs})", self.pick(&["min", "max"])),
            2 => format!("({lhs} if {} else {rhs})", self.condition(0)),
            3 | 4 => format!("read(x, {})", self.index()),
            _ => format!("(({lhs}) {} ({rhs}))", self.pick(&["+", "-", "*", "//", "%", "&", "|", "^", ">>", "<<"])),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let order = self.pick(&["<", "<=", ">", ">=", "==", "!="]);
        match self.rng.u8(..if depth == 0 { 4 } else { 7 }) {
            0 | 1 => format!("{} {order} {}", self.index(), self.rng.i32(-2..70)),
            2 => format!("{} {order} {}", self.index(), self.index()),
            3 => format!("{} {order} {}", self.pick(&VARIABLES), self.value(0)),
            4 => format!("not ({})", self.condition(depth - 1)),
            _ => format!("({} {} {})", self.condition(depth - 1), self.pick(&["and", "or"]), self.condition(0)),
        }
    }

    fn line(&mut self, indent: usize, line: &str) {
        writeln!(self.text, "{}{line}", "    ".repeat(indent)).unwrap();
    }

    fn block(&mut self, indent: usize, in_loop: bool) {
        for _ in 0..self.rng.usize(1..if indent == 1 { 6 } else { 3 }) {
            self.statement(indent, in_loop);
        }
    }

    fn statement(&mut self, indent: usize, in_loop: bool) {
        let (variable, value, condition) = (self.pick(&VARIABLES), self.value(2), self.condition(2));
        match self.rng.u8(..if indent > 3 { 5 } else { 10 }) {
            0 | 1 => self.line(indent, &format!("{variable} = int64({value})")),
            2 => self.line(indent, &format!("out[row, i] = {value}")),
            3 => self.line(indent, &format!("out[row, i] += {variable}")),
            4 => {
                let leave = if in_loop { self.pick(&["return", "break", "continue"]) } else { "return" };
                self.line(indent, &format!("if {condition}:"));
                self.line(indent + 1, leave);
            }
            5..=7 => {
                self.line(indent, &format!("if {condition}:"));
                self.block(indent + 1, in_loop);
                if self.rng.bool() {
                    self.line(indent, "else:");
                    self.block(indent + 1, in_loop);
                }
            }
            kind => {
                let counter = format!("k{}", self.text.len());
                if kind == 8 {
                    let bounds = ["n % 5", "i % 4", "9, n % 3, -2", "i, x.size, cuda.gridsize(1)", "i + 1, 90, 32"];
                    let bounds = self.pick(&bounds);
                    self.line(indent, &format!("for {counter} in range({bounds}):"));
                } else {
                    let (start, stop) = (self.pick(&["0", "i", "-3"]), self.pick(&["5", "n", "x.size"]));
                    self.line(indent, &format!("{counter} = {start}"));
                    self.line(indent, &format!("while {counter} < {stop}:"));
                    self.line(indent + 1, &format!("{counter} += 36"));
                }
                self.names.push(counter);
                self.block(indent + 1, true);
                self.names.pop();
            }
        }
    }

    fn launch(&mut self, swapped: bool) {
        let (block, grid) = ([8, 32, 33, 6, 128][self.rng.usize(..5)], self.rng.usize(1..4));
        let (skip, columns) = (self.pick(&["0", "0", "0", "1"]), (block * grid + 1).next_multiple_of(16));
        let [element, output] = [0, 1].map(|_| self.pick(&["int32", "int64", "uint8", "int16"]));
        let shape = if swapped { format!("(2, {grid}), (2, {block})") } else { format!("({grid}, 2), ({block}, 2)") };
        let (size, n) = (self.rng.usize(1..200), self.rng.i32(-2..99));
        self.line(0, &format!("#: x = array({element}, {size} + {skip}, (i * 37) % 101)"));
        self.line(0, &format!("#: out = array({output}, (4, {columns}), 1)"));
        self.line(0, &format!("#: kernel[{shape}](x[{skip}:], {n}, out)"));
        self.line(0, "#: expect(x, x[i])");
    }
}

fn fixture_text(seed: u64) -> String {
    let names = ["i", "i", "row", "n", "cuda.threadIdx.x", "cuda.blockIdx.x", "cuda.blockIdx.y", "cuda.gridDim.x"];
    let mut writer = Writer { rng: Rng::with_seed(seed), text: String::new(), names: names.map(String::from).into() };
    let swapped = writer.rng.u8(..4) == 0;
    writer.text = format!(
        "from kdrv import cuda, int16, int32, int64, uint8, uint32, uint64\n\
         @cuda.jit(device=True)\n\
         def read(x, at):\n    return int64(x[at]) if -x.size <= at < x.size else -1\n\
         @cuda.jit\n\
         def kernel(x, n, out):\n    {} = cuda.grid(2)\n    a, b, c = 1, n, i\n",
        if swapped { "row, i" } else { "i, row" }
    );
    writer.block(1, false);
    writer.line(1, "out[row, i] ^= a + b + c");
    (0..2).for_each(|_| writer.launch(swapped));
    writer.text
}

#[test]
fn tuned_variants_agree_with_the_kernel_as_written() {
    let seeds = std::env::var("KDRV_SEEDS").unwrap_or("0..24".into());
    let (first, end) = seeds.split_once("..").expect("KDRV_SEEDS is FIRST..END");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let text = fixture_text(seed);
        Fixture::from_text("random", &text)
            .launch_everywhere()
            .unwrap_or_else(|why| panic!("seed {seed}: {why}\n{text}"));
    }
}
