//! Aggregates of columns.
//!
//! A column's entries lie all over the matrix, so they meet in memory, through atomics. Only integer ones are used,
//! whose results do not depend on their order.

use kdrv_dialects::{Aggregate, AtomicKind, BinaryOp, Builder, Const, IndexKind, Predicate, Scalar, Value};
use kdrv_runtime::plan::{Operand, Size};

use super::cells::{Cells, Site};
use super::counters::{Counters, Usage};
use super::entries::{Pass, Root, Sweep, combine_range};
use super::fixed_point::{BINNED_ROWS, BINS, FixedPoint};
use super::matrix::Matrix;
use super::staging::Staging;
use crate::array::geometry::THREADS;
use crate::array::lower::kernel::{Kernel, Launch};
use crate::array::lower::monoid::{State, choose};
use crate::array::lower::threads::Counting;
use crate::array::sparse::sizes::capacity;

/// Bounds on the rows, as powers of two. The fewer there are, the more of each counter a scaled sum can use.
const ROW_BITS: [usize; 3] = [22, 32, 44];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Round {
    First,
    Second,
}

#[derive(Clone, Copy)]
enum Method {
    /// One for each of the real and imaginary parts.
    FloatSum(FixedPoint),
    IntegerSum,
    /// Keeps the greatest key. For a position, a second round finds the first row that has that key.
    Best {
        is_least: bool,
        has_position: bool,
    },
    /// Notes only whether an entry is not finite, which the missing zeros make NaN. A full column is walked.
    Product,
}

pub struct ByColumn<'r, 'm> {
    pass: &'r Pass<'r, 'm>,
    root: &'r Root<'m>,
    method: Method,
    /// The first counter of every column and layer, then the second, and so on. The count of entries is the last.
    buffer: Operand,
    /// For a binned sum, whose terms mostly fall in two or three bins.
    usage: Option<Usage>,
    /// For a large binned sum that has one term an entry.
    staging: Option<Staging>,
}

impl<'r, 'm> ByColumn<'r, 'm> {
    pub fn new(pass: &'r Pass<'r, 'm>, root: &'r Root<'m>, earlier: &[Self]) -> Self {
        let (element, kind) = (root.input.element(), root.op.aggregate());
        let method = match kind {
            Aggregate::Sum if element.is_float() || element.is_complex() => {
                Method::FloatSum(fixed_point(pass, element))
            }
            Aggregate::Sum if element != Scalar::Bool => Method::IntegerSum,
            Aggregate::Prod if element != Scalar::Bool => Method::Product,
            _ => {
                let is_least = matches!(kind, Aggregate::Prod | Aggregate::Min | Aggregate::Argmin);
                Method::Best { is_least, has_position: kind.is_position() }
            }
        };
        let counters = method.counters(element) + usize::from(root.counts_missing());
        let count = Size::product([counters.into(), pass.extent(1), pass.layers.clone()]);
        let is_binned = matches!(method, Method::FloatSum(FixedPoint { limb: None, .. }));
        let usage = is_binned.then(|| Usage::new(pass.lowering, root.op));
        let has_one_term = pass.layers == Size::ONE && !element.is_complex() && !root.counts_missing();
        let staged = earlier.iter().filter(|other| other.staging.is_some()).count();
        let staging = match (method, &usage) {
            (Method::FloatSum(sum), Some(usage)) if has_one_term => Staging::new(pass, sum, usage, staged),
            _ => None,
        };
        ByColumn { pass, root, method, buffer: pass.lowering.zeros(Scalar::U64, count), usage, staging }
    }

    pub fn has_two_rounds(&self) -> bool {
        matches!(
            self.method,
            Method::FloatSum(FixedPoint { limb: Some(_), .. }) | Method::Best { has_position: true, .. }
        )
    }

    pub fn counters(
        &self,
        kernel: &Kernel<'_, 'm>,
        b: Builder<'m>,
        column: Value<'m>,
        layer: Value<'m>,
    ) -> Counters<'m> {
        let apart = kernel.size(b, &self.pass.extent(1).times(self.pass.layers.clone()));
        let [first] = self.pass.slot(kernel, b, column, layer);
        Counters { array: kernel.array(self.buffer.clone(), Scalar::U64, 1), first, apart }
    }

    pub fn scatter(&self, sweep: &mut Sweep<'_, 'm>, round: Round) {
        if round == Round::Second && !self.has_two_rounds() {
            return;
        }
        let (kernel, tile) = (sweep.kernel, sweep.tile);
        // Their loads are then in flight during any search for rows.
        tile.columns();
        for layer in sweep.layers.clone() {
            let cells = sweep.cells(self.root, layer);
            match &self.staging {
                Some(staging) => staging.scatter(sweep, self, &cells),
                None => self.add_directly(sweep, layer, &cells, round),
            }
            if let (Some(usage), Method::FloatSum(sum)) = (&self.usage, self.method) {
                let b = kernel.b;
                let bits = cells.into_iter().flat_map(|cell| parts_of(b, cell)).map(|part| sum.counter_bit(b, part));
                usage.note(tile, bits.fold(b.int(Scalar::U32, 0), |all, bit| b.or(all, bit)));
            }
        }
    }

    fn add_directly(&self, sweep: &Sweep<'_, 'm>, layer: Value<'m>, cells: &[Value<'m>], round: Round) {
        let (kernel, tile) = (sweep.kernel, sweep.tile);
        for (entry, &cell) in cells.iter().enumerate() {
            kernel.b.when(tile.inside[entry], |b| {
                let counters = self.counters(kernel, b, tile.columns()[entry], layer);
                self.method.add(b, counters, (cell, || tile.rows()[entry]), round);
                if round == Round::First && self.root.counts_missing() {
                    counters.update(b, AtomicKind::Add, self.method.counters(cell.element()), b.i64(1));
                }
            });
        }
    }

    /// Whether each counter may be other than 0 in any column. The whole warp must come here.
    fn used(&self, kernel: &Kernel<'_, 'm>) -> Vec<Value<'m>> {
        let always = kernel.b.bool(true);
        let of_part = self.usage.as_ref().map_or(vec![always], |usage| usage.read(kernel, 1 + BINS));
        let own = of_part.into_iter().cycle().take(self.method.counters(self.root.input.element()));
        own.chain(self.root.counts_missing().then_some(always)).collect()
    }

    /// The state of a column's entries, and their number if that matters.
    fn state(
        &self,
        (matrix, b): (Matrix<'_, 'm>, Builder<'m>),
        [column, layer]: [Value<'m>; 2],
        used: &[Value<'m>],
    ) -> (State<'m>, Value<'m>) {
        let (root, element) = (self.root, self.root.input.element());
        let counters = self.counters(matrix.kernel, b, column, layer).take(b, used);
        let count = if root.counts_missing() { counters[self.method.counters(element)] } else { b.i64(1) };
        let state = match self.method {
            Method::FloatSum(sum) => {
                let part = |(nth, model): (usize, Value<'m>)| {
                    b.cast(sum.total(b, &counters[nth * sum.counters()..]), model.element())
                };
                root.monoid().identity(b).into_iter().enumerate().map(part).collect()
            }
            Method::IntegerSum => vec![b.cast(counters[0], element)],
            Method::Best { is_least, has_position } => {
                let best = from_key(b, counters[0], element, is_least);
                [best].into_iter().chain(has_position.then(|| b.not(counters[1]))).collect()
            }
            Method::Product => {
                let (rows, is_finite) = (matrix.extent(b, 0), b.equals_zero(counters[0]));
                let walked = b.select(b.cmp(Predicate::Eq, count, rows), rows, b.i64(0));
                let product = combine_range(b, root.monoid(), ([b.i64(0), walked], 1), |b, row| {
                    let mut cells = Cells::new(matrix.kernel, self.pass.op, Site::Sought([row, column]));
                    root.monoid().lift(b, cells.at(b, root.input, root.index(layer)), || row)
                });
                let stands = b.or(is_finite, b.cmp(Predicate::Eq, count, rows));
                let spoilt = root.monoid().lift(b, b.constant(element, Const::Float(f64::NAN)), || b.i64(0));
                choose(b, stands, &product, &spoilt)
            }
        };
        (root.monoid().masked(b, b.not(b.equals_zero(count)), &state), count)
    }
}

pub fn finish<'m>(pass: &Pass<'_, 'm>, gathered: &[ByColumn<'_, 'm>]) {
    if gathered.is_empty() {
        return;
    }
    for own in gathered {
        own.staging.iter().for_each(|staging| staging.add_up(pass, own));
    }
    let (kernel, outputs) = (Kernel::new(pass.lowering, pass.op), pass.extent(1).times(pass.layers.clone()));
    let (b, matrix, output) = (kernel.b, Matrix::new(&kernel, pass.pattern), kernel.b.index(IndexKind::Global, 0));
    let (column, layer) = b.div_mod(output, kernel.size(b, &pass.layers));
    for own in gathered {
        let used = own.used(&kernel);
        b.when(b.cmp(Predicate::Lt, output, kernel.size(b, &outputs)), |b| {
            let first_missing = |b| matrix.leading_stored(b, matrix.extent(b, 0), |_, row| [row, column]);
            let state = own.state((matrix, b), [column, layer], &used);
            pass.conclude((matrix, b), own.root, [column, layer], state, first_missing);
        });
    }
    kernel.launch(Launch::new(outputs.over(THREADS), THREADS, "concludes each column".into()));
}

fn parts_of<'m>(b: Builder<'m>, cell: Value<'m>) -> Vec<Value<'m>> {
    if cell.element().is_complex() { vec![b.real(cell), b.imag(cell)] } else { vec![cell] }
}

fn fixed_point(pass: &Pass<'_, '_>, element: Scalar) -> FixedPoint {
    let (shapes, rows) = (&pass.lowering.shapes, pass.extent(0));
    let float = if matches!(element, Scalar::F64 | Scalar::C128) { Scalar::F64 } else { Scalar::F32 };
    // The bins may take twice the memory of the entries.
    let excess = pass.extent(1).times(BINS / 2).less(capacity(pass.pattern));
    if float == Scalar::F32 && shapes.at_most(&rows, BINNED_ROWS) && shapes.at_most(&excess, 0) {
        return FixedPoint { float, limb: None };
    }
    let bits = ROW_BITS.into_iter().find(|&bits| shapes.at_most(&rows, 1 << bits)).unwrap_or(ROW_BITS[2]);
    FixedPoint::scaled(float, bits as i64)
}

impl Method {
    fn counters(self, element: Scalar) -> usize {
        match self {
            Method::FloatSum(sum) => sum.counters() * (1 + usize::from(element.is_complex())),
            Method::Best { has_position: true, .. } => 2,
            _ => 1,
        }
    }

    fn add<'m>(
        self,
        b: Builder<'m>,
        counters: Counters<'m>,
        (cell, row): (Value<'m>, impl Fn() -> Value<'m>),
        round: Round,
    ) {
        let parts = parts_of(b, cell);
        match self {
            Method::FloatSum(sum) => {
                for (nth, part) in parts.into_iter().enumerate() {
                    sum.add(b, counters.after(b, nth * sum.counters()), part, round);
                }
            }
            Method::IntegerSum => counters.update(b, AtomicKind::Add, 0, cell),
            Method::Best { is_least, .. } if round == Round::First => {
                counters.update(b, AtomicKind::Max, 0, key(b, cell, is_least));
            }
            Method::Best { is_least, .. } => {
                let is_best = b.cmp(Predicate::Eq, key(b, cell, is_least), counters.read(b, 0));
                b.when(is_best, |b| counters.update(b, AtomicKind::Max, 1, b.not(row())));
            }
            Method::Product => {
                for part in parts.into_iter().filter(|part| part.element().is_float()) {
                    let nothing = b.sub(part, part);
                    b.when(b.cmp(Predicate::Ne, nothing, nothing), |b| counters.update(b, AtomicKind::Or, 0, b.i64(1)));
                }
            }
        }
    }
}

/// The float that a cell is compared as, and the integer of its width.
fn compared_as(element: Scalar) -> (Scalar, Scalar) {
    if element == Scalar::F64 { (Scalar::F64, Scalar::I64) } else { (Scalar::F32, Scalar::I32) }
}

/// Turns the bits of a float into an integer of the same order, or back.
fn reflected<'m>(b: Builder<'m>, bits: Value<'m>) -> Value<'m> {
    let ty = bits.element();
    let flipped = b.binary(BinaryOp::Xor, bits, b.int(ty, (1i128 << (ty.bits() - 1)) - 1));
    b.select(b.cmp(Predicate::Lt, bits, b.int(ty, 0)), flipped, bits)
}

/// What turns an integer into a key, or back.
fn key_mask<'m>(b: Builder<'m>, element: Scalar, is_least: bool) -> Value<'m> {
    let sign = if element.is_float() || element.is_signed() { i64::MIN } else { 0 };
    b.i64(if is_least { !sign } else { sign })
}

/// The better the cell, the greater these bits are without sign. A NaN is the best of all, and the two zeros are equal.
fn key<'m>(b: Builder<'m>, cell: Value<'m>, is_least: bool) -> Value<'m> {
    let mask = key_mask(b, cell.element(), is_least);
    if !cell.element().is_float() {
        return b.binary(BinaryOp::Xor, b.cast(cell, Scalar::I64), mask);
    }
    let (float, word) = compared_as(cell.element());
    let cell = b.cast(cell, float);
    let bits = b.select(b.cmp(Predicate::Eq, cell, b.float(float, 0.0)), b.int(word, 0), b.bitcast(cell, word));
    let key = b.binary(BinaryOp::Xor, b.cast(reflected(b, bits), Scalar::I64), mask);
    b.select(b.cmp(Predicate::Ne, cell, cell), b.i64(-1), key)
}

fn from_key<'m>(b: Builder<'m>, key: Value<'m>, element: Scalar, is_least: bool) -> Value<'m> {
    let number = b.binary(BinaryOp::Xor, key, key_mask(b, element, is_least));
    if !element.is_float() {
        return b.cast(number, element);
    }
    let (float, word) = compared_as(element);
    let value = b.bitcast(reflected(b, b.cast(number, word)), float);
    b.cast(b.select(b.cmp(Predicate::Eq, key, b.i64(-1)), b.float(float, f64::NAN), value), element)
}
