//! A sparse matrix, as a kernel reads it.
//!
//! Nothing has checked a matrix that was already on the device, so each offset and column is clamped as it is read. A
//! malformed one then gives wrong numbers, but no access outside an array.

use kdrv_dialects::{BinaryOp, Builder, Const, IndexKind, Op, Predicate, Scalar, Value};
use kdrv_runtime::plan::{Operand, Size};

use crate::array::geometry::THREADS;
use crate::array::lower::Lowering;
use crate::array::lower::kernel::{Kernel, Launch};
use crate::array::lower::threads::Counting;
use crate::array::sparse::index_of;
use crate::array::sparse::sizes::capacity;

/// The most rows, columns or entries for which searches count in 32 bits.
const SMALL: usize = 1 << 30;
/// The parts into which each step of a search through all the rows cuts them.
const WAYS: usize = 16;

#[derive(Clone, Copy)]
pub struct Matrix<'k, 'm> {
    pub kernel: &'k Kernel<'k, 'm>,
    pub value: Value<'m>,
    /// The type that searches count in. Every method takes and gives `si64`, unless it says otherwise.
    pub word: Scalar,
}

/// The most entries that a matrix can store: none, if it has no cells.
pub fn room<'m>(lowering: &Lowering<'m>, matrix: Value<'m>) -> Size {
    Size::product(lowering.shapes.sizes(matrix).iter().map(|size| size.clone().at_most(1)).chain([capacity(matrix)]))
}

/// How a plan's summary names a matrix.
pub fn name_of<'m>(lowering: &Lowering<'m>, matrix: Value<'m>) -> String {
    match matrix.defining_op() {
        None => format!("`{}`", lowering.entry.parameters[matrix.position()]),
        Some(op) if op.name() == "array.union" => {
            format!("{} or {}", name_of(lowering, op.operand(0)), name_of(lowering, op.operand(1)))
        }
        Some(_) => "an earlier result".into(),
    }
}

impl<'k, 'm> Matrix<'k, 'm> {
    pub fn new(kernel: &'k Kernel<'k, 'm>, value: Value<'m>) -> Self {
        let shapes = &kernel.lowering.shapes;
        let is_small = shapes.sizes(value).iter().chain([&capacity(value)]).all(|size| shapes.at_most(size, SMALL));
        Matrix { kernel, value, word: if is_small { Scalar::I32 } else { Scalar::I64 } }
    }

    fn part(self, position: usize, element: Scalar) -> Value<'m> {
        self.kernel.array(self.kernel.lowering.parts(self.value).swap_remove(position), element, 1)
    }

    pub fn offsets(self) -> Value<'m> {
        self.part(0, index_of(self.value))
    }

    pub fn columns(self) -> Value<'m> {
        self.part(1, index_of(self.value))
    }

    pub fn values(self) -> Value<'m> {
        self.part(2, self.value.element())
    }

    pub fn extent(self, b: Builder<'m>, axis: usize) -> Value<'m> {
        self.kernel.size(b, &self.kernel.lowering.shapes.sizes(self.value)[axis])
    }

    fn room(self, b: Builder<'m>) -> Value<'m> {
        self.kernel.size(b, &room(self.kernel.lowering, self.value))
    }

    /// An integer of any type, brought into `0..=most`.
    pub fn within(self, b: Builder<'m>, index: Value<'m>, most: Value<'m>) -> Value<'m> {
        let (index, most) = (b.cast(index, self.word), b.cast(most, self.word));
        b.cast(b.binary(BinaryOp::Max, b.binary(BinaryOp::Min, index, most), b.int(self.word, 0)), Scalar::I64)
    }

    /// The position of a row's first entry.
    pub fn offset(self, b: Builder<'m>, row: Value<'m>) -> Value<'m> {
        self.within(b, b.load(self.offsets(), &[row]), self.room(b))
    }

    /// The positions at which a row starts and ends.
    pub fn span(self, b: Builder<'m>, row: Value<'m>) -> (Value<'m>, Value<'m>) {
        let start = self.offset(b, row);
        (start, b.binary(BinaryOp::Max, start, self.offset(b, b.add(row, b.i64(1)))))
    }

    /// How many entries it stores.
    pub fn count(self, b: Builder<'m>) -> Value<'m> {
        let has_room = b.cmp(Predicate::Gt, self.room(b), b.i64(0));
        b.if_else(has_room, |b| vec![self.offset(b, self.extent(b, 0))], |b| vec![b.i64(0)])[0]
    }

    /// The row of each position, which is one of the `count` from `first`.
    pub fn rows_of(
        self,
        b: Builder<'m>,
        positions: &[Value<'m>],
        first: Value<'m>,
        count: Value<'m>,
    ) -> Vec<Value<'m>> {
        let positions: Vec<_> = positions.iter().map(|&position| b.cast(position, self.word)).collect();
        self.last_where(b, first, count, positions.len(), |b, which, row| {
            b.cmp(Predicate::Le, b.cast(b.load(self.offsets(), &[row]), self.word), positions[which])
        })
    }

    /// The row of one position, or else of the last entry. Each step waits for memory, so it makes few steps of many loads.
    ///
    /// It first tries the row that equal rows would give. Where that fails, the tries of all threads have at least brought
    /// the offsets into the cache at once, and not a step at a time.
    pub fn row_of(self, b: Builder<'m>, position: Value<'m>) -> Value<'m> {
        let (rows, types) = (self.extent(b, 0), [Scalar::I64.into(); 2]);
        let guess = b.clamped(b.div_mod(position, b.div_mod(self.room(b), rows).0).0, rows).0;
        let (start, end) = self.span(b, guess);
        let position = b.clamped(position, self.offset(b, rows)).0;
        let is_found = b.and(b.cmp(Predicate::Le, start, position), b.cmp(Predicate::Lt, position, end));
        let range = [b.select(is_found, b.i64(1), rows), b.select(is_found, guess, b.i64(0))];
        let (test, body) = (b.nested(&types), b.nested(&types));
        let (tested, carried) = (test.block().arguments(), body.block().arguments());
        let goes_on = test.cmp(Predicate::Gt, tested[0], test.i64(1));
        let part = body.div_up(carried[0], body.count_of(WAYS));
        let found = (1..WAYS).fold(carried[1], |found, way| {
            let row = body.clamped(body.scaled(part, way, carried[1]), rows).0;
            let start = body.cast(body.load(self.offsets(), &[row]), Scalar::I64);
            body.select(body.cmp(Predicate::Le, start, position), row, found)
        });
        b.while_(&range, (test.block(), &tested), goes_on, (body.block(), &[part, found]))[1]
    }

    /// The position that a cell has or would have, and whether it is stored.
    pub fn find(self, b: Builder<'m>, row: Value<'m>, column: Value<'m>) -> (Value<'m>, Value<'m>) {
        let (start, end) = self.span(b, row);
        let is_before = |b: Builder<'m>, at| self.compare(b, Predicate::Lt, b.add(start, at), column);
        let position = b.add(start, self.leading(b, b.sub(end, start), is_before));
        (position, self.is_at(b, [position, end], column))
    }

    fn compare(self, b: Builder<'m>, predicate: Predicate, position: Value<'m>, column: Value<'m>) -> Value<'m> {
        b.cmp(predicate, b.cast(b.load(self.columns(), &[position]), self.word), b.cast(column, self.word))
    }

    /// Whether a position is before its row's end, and has this column.
    fn is_at(self, b: Builder<'m>, [position, end]: [Value<'m>; 2], column: Value<'m>) -> Value<'m> {
        let has_column = |b| vec![self.compare(b, Predicate::Eq, position, column)];
        b.if_else(b.cmp(Predicate::Lt, position, end), has_column, |b| vec![b.bool(false)])[0]
    }

    fn cell(self, b: Builder<'m>, position: Value<'m>, is_stored: Value<'m>) -> (Value<'m>, Value<'m>) {
        let zero = |b: Builder<'m>| vec![b.constant(self.value.element(), Const::Int(0))];
        (b.if_else(is_stored, |b| vec![b.load(self.values(), &[position])], zero)[0], is_stored)
    }

    /// A cell, and whether it is stored.
    pub fn look_up(self, b: Builder<'m>, row: Value<'m>, column: Value<'m>) -> (Value<'m>, Value<'m>) {
        let (position, is_stored) = self.find(b, row, column);
        self.cell(b, position, is_stored)
    }

    /// The same for cells in order, between which it stores no other. Only the first needs a search.
    pub fn walk(self, b: Builder<'m>, rows: &[Value<'m>], columns: &[Value<'m>]) -> Vec<(Value<'m>, Value<'m>)> {
        let mut position = self.find(b, rows[0], columns[0]).0;
        let step = |(&row, &column)| {
            let is_stored = self.is_at(b, [position, self.offset(b, b.add(row, b.i64(1)))], column);
            let cell = self.cell(b, position, is_stored);
            position = b.add(position, b.cast(is_stored, Scalar::I64));
            cell
        };
        rows.iter().zip(columns).map(step).collect()
    }

    /// How many of `count` cells are stored before the first that is not. It looks at each in turn.
    pub fn leading_stored(
        self,
        b: Builder<'m>,
        count: Value<'m>,
        cell: impl FnOnce(Builder<'m>, Value<'m>) -> [Value<'m>; 2],
    ) -> Value<'m> {
        let body = b.nested(&[Scalar::I64.into(); 2]);
        let number = body.block().arguments()[0];
        let [row, column] = cell(body, number);
        let is_stored = self.find(body, row, column).1;
        let next = [body.add(number, body.cast(is_stored, Scalar::I64))];
        b.for_([b.i64(0), count, b.i64(1)], &[b.i64(0)], (body.block(), &next), Some(body.not(is_stored)))[0]
    }

    /// For how many numbers from 0 to below `count` a test holds, which holds of those and no later ones.
    pub fn leading(
        self,
        b: Builder<'m>,
        count: Value<'m>,
        holds: impl Fn(Builder<'m>, Value<'m>) -> Value<'m>,
    ) -> Value<'m> {
        self.last_where(b, b.i64(0), b.add(count, b.i64(1)), 1, |b, _, at| holds(b, b.sub(at, b.i64(1))))[0]
    }

    /// Several binary searches in step. Each gives the last of `count` numbers from `first` of which its test holds;
    /// `first` itself is not tested.
    fn last_where(
        self,
        b: Builder<'m>,
        first: Value<'m>,
        count: Value<'m>,
        searches: usize,
        holds: impl Fn(Builder<'m>, usize, Value<'m>) -> Value<'m>,
    ) -> Vec<Value<'m>> {
        let types = vec![self.word.into(); 1 + searches];
        let (test, body) = (b.nested(&types), b.nested(&types));
        let (tested, carried) = (test.block().arguments(), body.block().arguments());
        let goes_on = test.cmp(Predicate::Gt, tested[0], test.int(self.word, 1));
        let half = body.binary(BinaryOp::Shr, carried[0], body.int(self.word, 1));
        let step = |which: usize| {
            let middle = body.add(carried[1 + which], half);
            body.select(holds(body, which, body.cast(middle, Scalar::I64)), middle, carried[1 + which])
        };
        let next: Vec<_> = [body.sub(carried[0], half)].into_iter().chain((0..searches).map(step)).collect();
        let start = [vec![b.cast(count, self.word)], vec![b.cast(first, self.word); searches]].concat();
        let found = b.while_(&start, (test.block(), &tested), goes_on, (body.block(), &next));
        found[1..].iter().map(|&each| b.cast(each, Scalar::I64)).collect()
    }
}

/// Launches a kernel that runs `body` for each number below `count`, in a thread of its own.
pub fn for_each<'m>(
    lowering: &Lowering<'m>,
    op: Op<'m>,
    count: Size,
    summary: String,
    body: impl FnOnce(&Kernel<'_, 'm>, Builder<'m>, Value<'m>),
) {
    let kernel = Kernel::new(lowering, op);
    let (b, index) = (kernel.b, kernel.b.index(IndexKind::Global, 0));
    b.when(b.cmp(Predicate::Lt, index, kernel.size(b, &count)), |b| body(&kernel, b, index));
    kernel.launch(Launch::new(count.over(THREADS), THREADS, summary));
}

/// Launches a kernel that zeroes an array of one axis.
pub fn clear<'m>(lowering: &Lowering<'m>, op: Op<'m>, array: Operand, element: Scalar, count: Size) {
    let kernel = Kernel::new(lowering, op);
    let (b, index) = (kernel.b, kernel.b.index(IndexKind::Global, 0));
    b.when(b.cmp(Predicate::Lt, index, kernel.size(b, &count)), |b| {
        b.store(b.constant(element, Const::Int(0)), kernel.array(array, element, 1), &[index]);
    });
    kernel.launch(Launch { is_plain: true, ..Launch::new(count.over(THREADS), THREADS, "clears an array".into()) });
}
