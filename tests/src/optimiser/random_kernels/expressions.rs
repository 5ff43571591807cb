//! Integer expressions that may overflow, but read only within bounds.

use super::{VARIABLES, Writer};

impl Writer {
    pub fn name(&mut self) -> String {
        self.names[self.rng.usize(..self.names.len())].clone()
    }

    pub fn index(&mut self) -> String {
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

    pub fn value(&mut self, depth: u32) -> String {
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
            3 | 4 if self.is_tidy => format!("int64(field[row + {}, i + {}])", self.rng.u8(..3), self.rng.u8(..9)),
            3 | 4 => format!("read({}, {})", self.pick(&["x", "x", "x", "x[2:]", "x[::-1]"]), self.index()),
            _ => format!("(({lhs}) {} ({rhs}))", self.pick(&["+", "-", "*", "//", "%", "&", "|", "^", ">>", "<<"])),
        }
    }

    pub fn condition(&mut self, depth: u32) -> String {
        let order = self.pick(&["<", "<=", ">", ">=", "==", "!="]);
        match self.rng.u8(..if depth == 0 { 4 } else { 7 }) {
            0..=3 if self.is_tidy => {
                let side = self.pick(&["i", "i", "i + 3", "40 - i", "2 * i + row", "row"]);
                format!("{side} {order} {}", self.pick(&["n", "1", "17", "x.size"]))
            }
            0 | 1 => format!("{} {order} {}", self.index(), self.rng.i32(-2..70)),
            2 => format!("{} {order} {}", self.index(), self.index()),
            3 => format!("{} {order} {}", self.pick(&VARIABLES), self.value(0)),
            4 => format!("not ({})", self.condition(depth - 1)),
            _ => format!("({} {} {})", self.condition(depth - 1), self.pick(&["and", "or"]), self.condition(0)),
        }
    }
}
