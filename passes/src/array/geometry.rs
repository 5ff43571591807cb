//! How threads cover a nest, or that they cannot in one pass.
//!
//! The loops are sorted into those of *rows* and those of *columns*, which hold the innermost. Neighbouring threads take
//! neighbouring columns. So "an aggregate of each row" here means one along memory, whatever NumPy calls that axis.

use kdrv_runtime::plan::{Order, Size};

use super::nest::{Access, Nest, Role, Root, Var};
use super::shapes::Shapes;
pub use crate::hardware::WARP;
use crate::hardware::WIDEST_ACCESS;

pub const THREADS: usize = 256;
const MOST_THREADS: usize = 1024;
/// The blocks among which an aggregate is split: 8 for each multiprocessor of a large GPU. It is the same on every
/// device, and so is the order of a sum.
pub const SPLIT_BLOCKS: usize = 132 * 8;
/// The vectors that a thread should have in flight, over all its arrays.
const IN_FLIGHT: usize = 4;
/// The most bytes of one row of an array that a block keeps in registers: where that saves a pass, and where not.
const RESIDENT_BYTES: [usize; 2] = [128 << 10, 16 << 10];
/// With more columns than this, a thread for each vector of them fills the GPU.
const MANY_COLUMNS: usize = 1 << 19;
const LONG_ROW: usize = 1 << 16;
/// The neighbouring cells that a thread of a scan takes in one step.
pub const SCAN_CELLS: usize = 8;

/// What a root has one value for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    Cell,
    Row,
    Column,
    Total,
}

#[derive(Clone, Copy, Debug)]
pub enum Mode {
    /// A thread for each cell, which the optimiser then regroups.
    Flat,
    /// A block keeps to some columns, and goes down the rows.
    Tiled(Tile),
    /// A block keeps to one row, and goes along it.
    Streamed { vector: usize, repeats: usize, is_split: bool },
    /// `lanes` threads go along each line of a scan.
    Scan { lanes: usize, is_split: bool },
}

#[derive(Clone, Copy, Debug)]
pub struct Tile {
    /// The neighbouring columns of one thread.
    pub vector: usize,
    /// The threads of one row.
    pub lanes: usize,
    /// The vectors of one thread in one row.
    pub repeats: usize,
    /// The rows that one thread takes at once.
    pub rows: usize,
    /// Whether it spans the whole row, which then stays in registers.
    pub is_resident: bool,
    /// Whether blocks share a column's aggregate.
    pub is_split: bool,
}

/// A nest whose loops are merged wherever every array is contiguous across them.
pub struct Geometry<'m> {
    pub nest: Nest<'m>,
    /// For each root, the order of its output.
    pub orders: Vec<Order>,
    pub levels: Vec<Level>,
    pub rows: Vec<Var>,
    pub columns: Vec<Var>,
    pub mode: Mode,
}

impl Tile {
    pub fn threads(&self) -> usize {
        self.lanes.max(THREADS)
    }

    /// The rows that a block takes at once.
    pub fn height(&self) -> usize {
        self.threads() / self.lanes * self.rows
    }
}

impl<'m> Geometry<'m> {
    pub fn of(shapes: &Shapes<'m>, nest: &Nest<'m>) -> Option<Geometry<'m>> {
        let all: Vec<Var> = (0..nest.extents.len()).collect();
        let is_scan = nest.roots[0].role == Role::Scan;
        let partial = nest.roots.iter().map(Root::along).find(|along| is_scan || !along.is_empty() && *along != all);
        let is_column = |var: &Var| {
            partial.as_ref().is_none_or(|along| along.contains(var) == (is_scan || along.contains(&(all.len() - 1))))
        };
        let sides: (Vec<Var>, Vec<Var>) = all.iter().partition(|var| is_column(var));
        let mut levels = Vec::new();
        for root in &nest.roots {
            levels.push(level_of(nest, root, &levels, &all, &sides)?);
        }

        let arrays = nest.arrays(shapes);
        let mut merged: Vec<Var> = Vec::new();
        for &var in &all {
            let joins = var > 0 && is_column(&var) == is_column(&(var - 1)) && can_merge(nest, &arrays, var - 1, var);
            merged.push(merged.last().map_or(0, |last| last + usize::from(!joins)));
        }
        let count = merged.last().map_or(0, |last| last + 1);
        let members = |new: Var| all.iter().filter(|&&var| merged[var] == new).collect::<Vec<_>>();
        let is_new_column = |&new: &Var| if partial.is_some() { is_column(members(new)[0]) } else { new == count - 1 };
        let (columns, rows) = (0..count).partition(is_new_column);
        let rename = |access: &Access<'m>| access.renamed(|var| Some(merged[var]));
        let renamed =
            |root: &Root<'m>| Root { input: rename(&root.input), output: rename(&root.output), ..root.clone() };
        let extent = |new| Size::product(members(new).into_iter().map(|&var| nest.extents[var].clone()));
        let orders = nest.roots.iter().map(|root| nest.order_of(shapes, root)).collect();
        let nest = Nest {
            extents: (0..count).map(extent).collect(),
            roots: nest.roots.iter().map(renamed).collect(),
            reads: nest.reads.iter().map(rename).collect(),
        };
        let geometry = Geometry { nest, orders, levels, rows, columns, mode: Mode::Flat };
        Some(Geometry { mode: geometry.choose(shapes)?, ..geometry })
    }

    pub fn size(&self, vars: &[Var]) -> Size {
        Size::product(vars.iter().map(|&var| self.nest.extents[var].clone()))
    }

    /// The roots with this role and level, each with its position.
    pub fn roots(&self, role: Role, level: Level) -> impl Iterator<Item = (usize, &Root<'m>)> {
        self.nest.roots.iter().enumerate().filter(move |(at, root)| root.role == role && self.levels[*at] == level)
    }

    pub fn reduces(&self, level: Level) -> bool {
        self.roots(Role::Reduce, level).next().is_some()
    }

    /// Whether a row's aggregate is used in that row's cells.
    pub fn reuses(&self) -> bool {
        self.nest.roots.iter().any(|root| !root.uses.is_empty() && root.input.vars().len() == self.nest.extents.len())
    }

    fn choose(&self, shapes: &Shapes<'m>) -> Option<Mode> {
        let (rows, columns) = (self.size(&self.rows), self.size(&self.columns));
        let [by_row, by_column, in_all] = [Level::Row, Level::Column, Level::Total].map(|level| self.reduces(level));
        if self.nest.roots[0].role == Role::Scan {
            return Some(self.scan(shapes, &rows, &columns));
        } else if self.rows.is_empty() && !in_all {
            return Some(Mode::Flat);
        }

        let innermost = self.nest.extents.len() - 1;
        let walked = |access: &&Access<'m>| access.index.contains(&Some(innermost));
        let stored = self.roots(Role::Store, Level::Cell).map(|(_, root)| &root.output);
        let bytes = self.nest.reads.iter().chain(stored).filter(walked).map(|access| access.value.element().bytes());
        let bytes = bytes.max().unwrap_or(4).max(2);
        let streams = self.nest.reads.iter().filter(|read| read.vars().len() == self.nest.extents.len()).count();
        let in_flight = if streams > 1 { IN_FLIGHT / 2 } else { IN_FLIGHT };
        let whole_vectors = || {
            if shapes.is_multiple(&self.nest.extents[innermost], WIDEST_ACCESS / bytes) {
                WIDEST_ACCESS / bytes
            } else {
                1
            }
        };

        let must_reside = by_row && (by_column || self.reuses());
        // With single elements for vectors, it is the length of the code that limits a row.
        let longest = || RESIDENT_BYTES[usize::from(!must_reside)] / WIDEST_ACCESS * whole_vectors();
        if by_row && shapes.at_most(&columns, longest()) && !shapes.at_most(&columns, 0) {
            let vector = whole_vectors();
            let vectors = shapes.power_above(&columns.over(vector), usize::MAX / 2 + 1);
            // A thread's row fills whole sectors with its neighbours'.
            let lanes = vectors.min(if vector > 1 { 8 } else { WARP }).max(vectors / IN_FLIGHT).min(MOST_THREADS);
            let repeats = vectors / lanes;
            let rows = (in_flight / repeats).max(1);
            return Some(Mode::Tiled(Tile { vector, lanes, repeats, rows, is_resident: true, is_split: true }));
        } else if must_reside {
            return None;
        }
        if by_row || self.rows.is_empty() || (in_all && !by_column && !shapes.at_most(&columns, LONG_ROW)) {
            let vector = if self.columns.len() == 1 { WIDEST_ACCESS / bytes } else { whole_vectors() };
            return Some(Mode::Streamed { vector, repeats: in_flight, is_split: shapes.at_most(&rows, SPLIT_BLOCKS) });
        }
        let is_wide = !shapes.at_most(&columns, if by_column { MANY_COLUMNS } else { 4096 });
        let vector = whole_vectors();
        let lanes = if is_wide { THREADS } else { shapes.power_above(&columns.over(vector), WARP) };
        let rows = if vector > 1 { in_flight } else { 2 * in_flight };
        Some(Mode::Tiled(Tile {
            vector,
            lanes,
            repeats: 1,
            rows,
            is_resident: false,
            is_split: !(by_column && is_wide),
        }))
    }

    fn scan(&self, shapes: &Shapes<'m>, lines: &Size, length: &Size) -> Mode {
        let is_across = self.columns != [self.nest.extents.len() - 1] && !shapes.at_most(lines, WARP - 1);
        let lanes = match () {
            () if is_across => 1,
            () if !self.rows.is_empty() && shapes.at_most(length, 2048) => {
                shapes.power_above(&length.clone().over(SCAN_CELLS), WARP)
            }
            () => THREADS,
        };
        let is_long = lanes == THREADS || is_across && !shapes.at_most(length, 256);
        Mode::Scan { lanes, is_split: is_long && shapes.at_most(lines, SPLIT_BLOCKS * THREADS / 8 / lanes) }
    }
}

/// `None` if the root does not fit beside those before it, which have these `levels`.
fn level_of(
    nest: &Nest<'_>,
    root: &Root<'_>,
    levels: &[Level],
    all: &[Var],
    sides: &(Vec<Var>, Vec<Var>),
) -> Option<Level> {
    let (vars, along) = (root.input.vars(), root.along());
    let used = || root.uses.iter().map(|&earlier| (&nest.roots[earlier], levels[earlier]));
    if vars != all {
        let (_, level) = used().next().filter(|_| root.role == Role::Store)?;
        return used().all(|(earlier, own)| own == level && earlier.output.vars() == vars).then_some(level);
    }
    if nest.roots[0].role == Role::Scan {
        // A line is not kept, so its cells cannot use its aggregates.
        let uses_scans = used().all(|(earlier, _)| earlier.role == Role::Scan);
        return match root.role {
            Role::Scan => (root.uses.is_empty() && along == sides.0).then_some(Level::Cell),
            Role::Store => (uses_scans && !root.uses.is_empty()).then_some(Level::Cell),
            Role::Reduce => (uses_scans && along == sides.0).then_some(Level::Row),
        };
    }
    match () {
        () if root.role == Role::Scan || used().any(|(_, level)| level != Level::Row) => None,
        () if root.role == Role::Store => Some(Level::Cell),
        () if along == all => Some(Level::Total),
        () if along == sides.0 => Some(Level::Row),
        () => (along == sides.1).then_some(Level::Column),
    }
}

/// Whether two loops may run as one.
fn can_merge<'m>(nest: &Nest<'m>, arrays: &[(Access<'m>, Order)], outer: Var, inner: Var) -> bool {
    let keeps = |access: &Access<'_>, order: &Order| {
        let vars: Vec<_> = order.axes.iter().filter_map(|&axis| access.index[axis]).collect();
        let is_absent = !vars.contains(&outer) && !vars.contains(&inner);
        is_absent || order.dense && vars.windows(2).any(|pair| pair == [outer, inner])
    };
    // A position is counted in C order, whatever the order of memory.
    let mut counted = nest.roots.iter().filter(|root| root.role == Role::Reduce && root.op.aggregate().is_position());
    arrays.iter().all(|(access, order)| keeps(access, order))
        && counted.all(|root| keeps(&root.input, &Order { axes: root.op.axes(), dense: true }))
}
