//! What the threads of a block do together. Each step ends with a barrier, after which shared memory is free again.

use super::statements::Within;
use super::{VARIABLES, Writer};

impl Writer {
    /// Declares `t`, the thread's number in its block, and the shared arrays.
    pub fn declare_shared(&mut self) {
        let ([x, y, z], size) = (self.block, self.block_size());
        let element = self.pick(&["int32", "int64", "int16", "uint8"]);
        let length = if self.rng.u8(..6) == 0 { 0 } else { size };
        self.lines(1, &format!("tx, ty = cuda.threadIdx.x, cuda.threadIdx.y + {y} * cuda.threadIdx.z"));
        self.lines(1, &format!("t = tx + {x} * ty\nline = cuda.shared.array({length}, {element})"));
        self.lines(1, &format!("tile = cuda.shared.array(({x}, {}), {element})", y * z));
        self.lines(1, "tally = cuda.shared.array(4, int32)");
        self.names.extend(["t", "tx"].map(String::from));
    }

    pub fn steps(&mut self, indent: usize) {
        for _ in 0..self.rng.usize(1..if indent == 1 { 5 } else { 3 }) {
            if self.rng.u8(..3) == 0 {
                self.statement(indent, Within::Kernel);
            }
            match self.rng.u8(..if indent > 2 { 6 } else { 8 }) {
                0 | 1 if self.block_size().is_multiple_of(32) => self.warp_step(indent),
                0..=5 => self.shared_step(indent),
                _ => self.even_control(indent),
            }
        }
    }

    fn even_control(&mut self, indent: usize) {
        let counter = self.fresh_name();
        let head = match self.rng.u8(..6) {
            0 => format!("for {counter} in range(n % 3):"),
            1 => format!("for {counter} in range(cuda.blockIdx.x, 4, cuda.gridDim.x):"),
            2 => format!("{counter} = 1\nwhile {counter} < 3 + cuda.blockIdx.y:\n    {counter} *= 2"),
            3 => "if cuda.blockIdx.x % 2 == n % 2:".into(),
            4 => "if x[0] < n:".into(),
            _ => "if cuda.blockIdx.x == 1:\n    return\nelse:".into(),
        };
        self.lines(indent, &head);
        self.steps(indent + 1);
    }

    fn shared_step(&mut self, indent: usize) {
        let (variable, value, index) = (self.pick(&VARIABLES), self.value(1), self.index());
        let ([x, y, z], size, k) = (self.block, self.block_size(), self.fresh_name());
        let (write, read) = match self.rng.u8(..7) {
            0 => (format!("line[t] = {value}"), format!("line[({index}) % {size}]")),
            1 => (format!("line[{} - t] = {value}", size - 1), "line[t] - line[t // 2] + line[0]".into()),
            2 => (format!("tile[tx, ty] = {value}"), format!("tile[t // {0}, t % {0}] + tile[-1 - tx, -1]", y * z)),
            3 => (format!("tile[tx, ty] = {value}"), format!("tile[({index}) % {x}][ty]")),
            4 => {
                let add = format!("cuda.atomic.add(tally, {}, {value})", self.pick(&["0", "t % 4", "ty % 4"]));
                (format!("if t < 4:\n    tally[t] = 0\ncuda.syncthreads()\n{add}"), "tally[t % 4]".into())
            }
            5 => {
                let halve = format!("    if t < {k} and t + {k} < {size}:\n        line[t] += line[t + {k}]");
                let head = format!("{k} = {}\nwhile {k} > 0:", size.next_power_of_two() / 2);
                (format!("line[t] = {value}\n{head}\n    cuda.syncthreads()\n{halve}\n    {k} //= 2"), "line[0]".into())
            }
            _ => {
                let sum = format!("for {k} in range({x}):\n    c += tile[{k}, ty]");
                (format!("tile[tx, ty] = {value}\ncuda.syncthreads()\n{sum}"), "tile[0, 0]".into())
            }
        };
        self.lines(indent, &format!("{write}\ncuda.syncthreads()\n{variable} += int64({read})\ncuda.syncthreads()"));
    }

    fn warp_step(&mut self, indent: usize) {
        let (variable, other, condition) = (self.pick(&VARIABLES), self.pick(&VARIABLES), self.condition(1));
        let by_warp = ["t // 32 == 1", "tx // 32 == n % 2", "tx // 32 == 0", "ty < 2", "cuda.grid(1) // 32 < 3"];
        let (guard, is_guarded) = (self.pick(&by_warp), self.block[0].is_multiple_of(32) && self.rng.bool());
        let inside = indent + usize::from(is_guarded);
        if is_guarded {
            self.lines(indent, &format!("if {guard}:"));
        }
        let result = match self.rng.u8(..5) {
            0 | 1 => {
                let shuffle = self.pick(&["shfl_sync", "shfl_up_sync", "shfl_down_sync", "shfl_xor_sync"]);
                format!("cuda.{shuffle}(0xFFFFFFFF, {other}, {})", self.rng.u8(..32))
            }
            2 => format!("cuda.{}(0xFFFFFFFF, {condition})", self.pick(&["ballot_sync", "any_sync", "all_sync"])),
            3 => "cuda.laneid".into(),
            _ => {
                self.lines(inside, &format!("line[t] = {other}\ncuda.syncwarp()"));
                "line[t ^ 5]".into()
            }
        };
        self.lines(inside, &format!("{variable} += int64({result})"));
        self.lines(indent, "cuda.syncthreads()");
    }
}
