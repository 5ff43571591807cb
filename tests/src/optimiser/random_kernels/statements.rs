//! What one thread does by itself. It stores only to its own elements, and its atomics commute with all others.

use super::{VARIABLES, Writer};

/// What a statement may leave early.
#[derive(Clone, Copy, PartialEq)]
pub enum Within {
    Kernel,
    Loop,
}

impl Writer {
    pub fn block(&mut self, indent: usize, within: Within) {
        for _ in 0..self.rng.usize(1..if indent == 1 { 6 } else { 3 }) {
            self.statement(indent, within);
        }
    }

    pub fn statement(&mut self, indent: usize, within: Within) {
        if self.has_atomics && self.rng.u8(..3) == 0 {
            return self.atomic(indent);
        }
        let (variable, value, condition) = (self.pick(&VARIABLES), self.value(2), self.condition(2));
        match self.rng.u8(..if indent > 3 { 6 } else { 12 }) {
            0 | 1 => self.lines(indent, &format!("{variable} = int64({value})")),
            2 => self.lines(indent, &format!("out[row, i] = {value}")),
            3 => {
                let own = self.pick(&["out[row, i]", "out[row, i]", "out[row][i]", "out[:, i][row]", "out.T[i, row]"]);
                self.lines(indent, &format!("{own} += {variable}"));
            }
            4 if self.rng.bool() => self.channels(indent, variable),
            4 => self.stencil(indent),
            5 => {
                // Others would go on to read what a thread that returned never wrote.
                let out = if self.cooperates { "pass" } else { "return" };
                let leave = if within == Within::Loop { self.pick(&[out, "break", "continue"]) } else { out };
                self.lines(indent, &format!("if {condition}:\n    {leave}"));
            }
            6..=8 => {
                self.lines(indent, &format!("if {condition}:"));
                self.block(indent + 1, within);
                if self.rng.bool() {
                    self.lines(indent, "else:");
                    self.block(indent + 1, within);
                }
            }
            _ => self.repeat(indent),
        }
    }

    fn repeat(&mut self, indent: usize) {
        let counter = self.fresh_name();
        let (start, stop) = (self.pick(&["0", "i", "-3"]), self.pick(&["5", "n", "x.size"]));
        let head = format!("{counter} = {start}\nwhile {counter} < {stop}:");
        let kind = if self.is_tidy { 2 } else { self.rng.u8(..4) };
        match kind {
            0 => self.lines(indent, &head),
            1 => self.lines(indent, &format!("{head}\n    {counter} += 36")),
            _ => {
                let strided = "i, x.size, cuda.gridsize(1)";
                let bounds = ["n % 5", "9, n % 3, -2", "3", strided, strided, "i % 4", "i + 1, 90, 32"];
                let bounds = self.pick(&bounds[..if self.is_tidy { 5 } else { 7 }]);
                self.lines(indent, &format!("for {counter} in range({bounds}):"));
                if bounds == strided {
                    self.lines(indent + 1, &format!("a += x[{counter}]"));
                }
            }
        }
        self.names.push(counter.clone());
        // A `continue` would skip a step that comes last.
        self.block(indent + 1, if kind == 0 { Within::Kernel } else { Within::Loop });
        self.names.pop();
        if kind == 0 {
            let step = self.pick(&["19", "cuda.gridsize(1) + 16", "cuda.blockDim.x * 8", "n % 7 + 20"]);
            let used = if self.rng.bool() { format!("\nb ^= {counter}") } else { String::new() };
            self.lines(indent, &format!("    {counter} += {step}{used}"));
        }
    }

    fn channels(&mut self, indent: usize, variable: &str) {
        let channel = self.fresh_name();
        let text = match self.rng.u8(..4) {
            0 => format!("for {channel} in range(image.shape[2]):\n    image[row, i, {channel}] += {variable}"),
            1 => format!("{variable} += image[row, i, 0] - image[row, i, -1]"),
            2 => format!("image[row, i, 1], image[row, i, 0] = image[row, i, 0], {variable}"),
            _ => format!("{channel} = image[row, i]\n{channel}[1] = {channel}[0] + {channel}[-1]"),
        };
        self.lines(indent, &text);
    }

    fn stencil(&mut self, indent: usize) {
        let (down, right) = (self.rng.u8(1..3), self.rng.u8(..6));
        let guard = self.pick(&["0 < i < n and 0 < row < out.shape[0] - 1", "i >= 1 and row >= 1"]);
        let sum = format!("field[row - 1, i] + field[row, i - 1] * field[row + {down}, i + {right}] - field[row, i]");
        self.lines(indent, &format!("if {guard}:\n    out[row, i] += {sum}"));
    }

    fn atomic(&mut self, indent: usize) {
        let (value, index, cell) = (self.value(1), self.index(), self.rng.usize(..3));
        let (kind, sign) = (self.atomic_kinds[cell], self.pick(&["add", "add", "sub"]));
        let (first, amount) = (self.atomic_kinds[0], self.pick(&["1", "1", "2", "a & 3", "i % 3"]));
        let text = match self.rng.u8(..9) {
            0 | 1 => format!("cuda.atomic.{kind}(cells, {cell}, {value})"),
            2 => format!("cuda.atomic.{first}(bins, ({index}) % 14 - 7, {value})"),
            3 => format!("cuda.atomic.{first}(bins, ({index}) % 7, {amount})"),
            // Small whole numbers add up exactly in any order.
            4 => format!("cuda.atomic.{sign}(sums, {}, ({value}) % 8)", self.pick(&["0", "n % 2", "row % 2", "a & 1"])),
            // An array that is also viewed cannot wait until the block ends.
            5 => format!("cuda.atomic.{sign}(sums[1:], {}, {amount})", self.pick(&["0", "row % 2"])),
            6 => "cuda.atomic.add(taken, cuda.atomic.add(counter, 0, 1) % 61, 1)".into(),
            _ => {
                let ticket = self.fresh_name();
                format!(
                    "{ticket} = int64(cuda.atomic.add(counter, 0, {amount}))\n\
                     for _ in range({amount}):\n    cuda.atomic.add(taken, {ticket} % 61, 1)\n    {ticket} += 1"
                )
            }
        };
        self.lines(indent, &text);
    }
}
