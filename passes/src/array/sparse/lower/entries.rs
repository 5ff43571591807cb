//! Lowers an `array.entries`.

use kdrv_dialects::{Aggregate, Attr, Builder, Const, IndexKind, Op, Predicate, Scalar, Value};
use kdrv_runtime::plan::{Operand, Size};

use super::cells::{Cells, Coordinate, Site, is_gathered};
use super::columns::{ByColumn, Round};
use super::matrix::{Matrix, name_of};
use super::tile::{Deal, RUN, Tile, blocks};
use super::{columns, rows, whole};
use crate::Result;
use crate::array::geometry::THREADS;
use crate::array::lower::Lowering;
use crate::array::lower::kernel::{Kernel, Launch};
use crate::array::lower::monoid::{Monoid, State};
use crate::array::lower::threads::Counting;
use crate::array::sparse::sizes::capacity;
use crate::array::sparse::{KEEPS_ZEROS, is_csr};

/// The most layers that one thread takes together.
const LAYERS: usize = 4;
/// The states that a thread loads together from a long range.
const LOADS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Entry,
    Row,
    Column,
    Whole,
}

/// One result of the pass.
pub struct Root<'m> {
    pub op: Op<'m>,
    pub level: Level,
    /// The array that is aggregated or stored.
    pub input: Value<'m>,
    /// Its axes along the pattern's rows and columns. A third axis counts *layers*, such as the columns of `B` in `X @ B`.
    pub axes: [usize; 2],
    result: Value<'m>,
}

pub struct Pass<'l, 'm> {
    pub lowering: &'l Lowering<'m>,
    pub op: Op<'m>,
    pub pattern: Value<'m>,
    pub layers: Size,
    deal: Deal,
}

/// One thread's share of a kernel that visits every entry.
pub struct Sweep<'k, 'm> {
    pub kernel: &'k Kernel<'k, 'm>,
    pub tile: &'k Tile<'k, 'm>,
    /// The same entries, dealt as runs.
    pub runs: &'k Tile<'k, 'm>,
    /// The block's number among those that take the same layers.
    pub block: Value<'m>,
    pub layers: Vec<Value<'m>>,
    cells: Vec<Cells<'k, 'm>>,
}

/// Memory for states, with a buffer for each of their parts.
pub struct States(Vec<(Operand, Scalar)>);

pub fn lower<'m>(lowering: &Lowering<'m>, op: Op<'m>) -> Result {
    let (shapes, pattern) = (&lowering.shapes, op.operand(0));
    let roots = roots_of(op);
    let layers_of =
        |root: &Root<'m>| root.layer_axis().map_or(Size::ONE, |axis| shapes.sizes(root.input)[axis].clone());
    let pass = Pass { lowering, op, pattern, layers: layers_of(&roots[0]), deal: deal_for(lowering, op, &roots) };
    let fits = |root: &Root<'m>| {
        let is_along =
            |axis: usize| shapes.are_equal(&shapes.sizes(root.input)[root.axes[axis]], &shapes.sizes(pattern)[axis]);
        let is_split = root.level == Level::Column && root.op.aggregate() == Aggregate::Deviance;
        is_along(0) && is_along(1) && layers_of(root) == pass.layers && !is_split
    };
    if !roots.iter().all(fits) {
        return Err(op.location().error("these ops cannot be one pass over the entries of this matrix"));
    }
    for root in &roots {
        if root.level == Level::Entry {
            let mut parts = lowering.parts(pattern);
            parts.truncate(4);
            parts[2] = lowering.buffer(root.input.element(), vec![capacity(pattern)]);
            lowering.put(root.result, parts);
        } else {
            lowering.allocate(root.result, shapes.c_order(root.result));
        }
    }

    let at = |level| roots.iter().filter(move |root| root.level == level);
    let mut by_column = Vec::new();
    for root in at(Level::Column) {
        by_column.push(ByColumn::new(&pass, root, &by_column));
    }
    let (by_row, of_whole) = pass.sweep(pass.summary(&roots), |sweep| {
        for root in at(Level::Entry) {
            let array = sweep.kernel.array(lowering.parts(root.result).swap_remove(2), root.input.element(), 1);
            sweep.tile.store(&sweep.cells(root, sweep.layers[0]), array);
        }
        by_column.iter().for_each(|root| root.scatter(sweep, Round::First));
        let by_row: Vec<_> = at(Level::Row).map(|root| rows::gather(&pass, sweep, root)).collect();
        (by_row, at(Level::Whole).map(|root| whole::gather(&pass, sweep, root)).collect::<Vec<_>>())
    });
    if by_column.iter().any(ByColumn::has_two_rounds) {
        let summary = "visits those entries again, now that the greatest of each column is known";
        pass.sweep(summary.into(), |sweep| by_column.iter().for_each(|root| root.scatter(sweep, Round::Second)));
    }
    rows::finish(&pass, &by_row);
    columns::finish(&pass, &by_column);
    whole::finish(&pass, &of_whole);
    Ok(())
}

fn deal_for<'m>(lowering: &Lowering<'m>, pass: Op<'m>, roots: &[Root<'m>]) -> Deal {
    let has = |level| roots.iter().any(|root| root.level == level);
    // Layers are gathered as vectors already, and the matrices of a union are walked along runs.
    let is_union = pass.operand(0).defining_op().is_some_and(|op| op.name() == "array.union");
    let gathers =
        |root: &Root<'m>| root.layer_axis().is_none() && is_gathered(lowering, pass, root.input, root.axes[1]);
    let gathers = !is_union && roots.iter().any(gathers);
    if gathers || (has(Level::Column) && !has(Level::Row)) { Deal::Turns } else { Deal::Runs }
}

fn roots_of(pass: Op<'_>) -> Vec<Root<'_>> {
    let items = |list| if let Some(Attr::List(items)) = list { items } else { Vec::new() };
    let described = pass.results().into_iter().zip(pass.body().yielded()).zip(items(pass.attr("axes")));
    let roots = described.filter_map(|((result, yielded), list)| {
        let (op, list) = (yielded.defining_op()?, items(Some(list)));
        let axes = [list[0].as_int()? as usize, list[1].as_int()? as usize];
        let level = match op.axes()[..] {
            _ if is_csr(result) => Level::Entry,
            [only] if only == axes[1] => Level::Row,
            [_] => Level::Column,
            _ => Level::Whole,
        };
        Some(Root { op, level, input: if is_csr(result) { yielded } else { op.operand(0) }, axes, result })
    });
    roots.collect()
}

impl<'m> Root<'m> {
    fn layer_axis(&self) -> Option<usize> {
        (0..self.input.rank()).find(|axis| !self.axes.contains(axis))
    }

    /// Where the site's cell of a layer is in the input.
    pub fn index(&self, layer: Value<'m>) -> Vec<Coordinate<'m>> {
        let along = |axis| match self.axes.iter().position(|&own| own == axis) {
            Some(0) => Coordinate::Row,
            Some(_) => Coordinate::Column,
            None => Coordinate::At(layer),
        };
        (0..self.input.rank()).map(along).collect()
    }

    pub fn monoid(&self) -> Monoid<'m> {
        Monoid::of(self.op)
    }

    fn is_zero_elsewhere(&self) -> bool {
        is_csr(self.input) || self.input.defining_op().is_some_and(|map| map.has_attr(KEEPS_ZEROS))
    }

    /// Whether the cells that are not stored can change the aggregate.
    pub fn counts_missing(&self) -> bool {
        self.op.aggregate() != Aggregate::Sum || !self.is_zero_elsewhere()
    }
}

impl<'m> Pass<'_, 'm> {
    /// Launches a kernel over the entries.
    fn sweep<T>(&self, summary: String, body: impl FnOnce(&mut Sweep<'_, 'm>) -> T) -> T {
        let divides =
            |&count: &usize| self.layers != Size::ONE && self.lowering.shapes.is_multiple(&self.layers, count);
        let together = [LAYERS, LAYERS / 2].into_iter().find(divides).unwrap_or(1);
        let (kernel, groups) = (Kernel::new(self.lowering, self.op), self.layers.clone().over(together));
        // The blocks that share entries are neighbours, and so find them in the cache.
        let (b, (block, group)) =
            (kernel.b, kernel.b.div_mod(kernel.index(IndexKind::Block), kernel.size(kernel.b, &groups)));
        let tile = Tile::new(&kernel, self.op, self.pattern, block, self.deal);
        let redealt =
            matches!(self.deal, Deal::Turns).then(|| Tile::new(&kernel, self.op, self.pattern, block, Deal::Runs));
        let runs = redealt.as_ref().unwrap_or(&tile);
        let cells = (0..RUN).map(|entry| Cells::new(&kernel, self.op, Site::Entry(&tile, entry))).collect();
        let layers = (0..together).map(|layer| b.scaled(group, together, b.count_of(layer))).collect();
        let made = body(&mut Sweep { kernel: &kernel, tile: &tile, runs, block, layers, cells });
        kernel.launch(Launch::new(blocks(self.lowering, self.pattern).times(groups), THREADS, summary));
        made
    }

    fn summary(&self, roots: &[Root<'m>]) -> String {
        let gives = roots.iter().map(|root| {
            let of = |what| format!("takes the {} of {what}", root.op.aggregate().name());
            let what = match root.level {
                Level::Entry => "stores a sparse matrix".to_owned(),
                Level::Row => of("each row"),
                Level::Column => of("each column"),
                Level::Whole => of("all"),
            };
            root.op.location().span().map_or(what.clone(), |span| format!("{what} (line {})", span.line))
        });
        let first = format!("visits the entries stored in {}", name_of(self.lowering, self.pattern));
        [first].into_iter().chain(gives).collect::<Vec<_>>().join("\n")
    }

    pub fn extent(&self, axis: usize) -> Size {
        self.lowering.shapes.sizes(self.pattern)[axis].clone()
    }

    /// Where a layer of item number `item` is, in a buffer that has all the layers of each.
    pub fn slot(&self, kernel: &Kernel<'_, 'm>, b: Builder<'m>, item: Value<'m>, layer: Value<'m>) -> [Value<'m>; 1] {
        [b.add(b.mul(item, kernel.size(b, &self.layers)), layer)]
    }

    /// Memory for a state like `model` for each layer of `count` items.
    pub fn states(&self, model: &State<'m>, count: Size) -> States {
        let count = count.times(self.layers.clone());
        States(
            model.iter().map(|part| (self.lowering.scratch(part.element(), count.clone()), part.element())).collect(),
        )
    }

    /// Stores one cell of an aggregate, at `item` along the pattern's axis that it keeps. `state` is that of its stored
    /// entries, of which there are `stored`, and `first_missing` gives the position of the first cell that is not one.
    pub fn conclude(
        &self,
        (matrix, b): (Matrix<'_, 'm>, Builder<'m>),
        root: &Root<'m>,
        [item, layer]: [Value<'m>; 2],
        (mut state, stored): (State<'m>, Value<'m>),
        first_missing: impl FnOnce(Builder<'m>) -> Value<'m>,
    ) {
        let (kernel, monoid, element) = (matrix.kernel, root.monoid(), root.input.element());
        let (place, cells) = match root.level {
            Level::Row => ([item, b.i64(0)], matrix.extent(b, 1)),
            Level::Column => ([b.i64(0), item], matrix.extent(b, 0)),
            _ => ([b.i64(0); 2], b.mul(matrix.extent(b, 0), matrix.extent(b, 1))),
        };
        if root.counts_missing() {
            let with_missing = |b: Builder<'m>| {
                let fill = match root.is_zero_elsewhere() {
                    true => b.constant(element, Const::Int(0)),
                    false => Cells::new(kernel, self.op, Site::Missing(place)).at(b, root.input, root.index(layer)),
                };
                let (mut repeated, count) = (monoid.lift(b, fill, || first_missing(b)), b.sub(cells, stored));
                match root.op.aggregate() {
                    Aggregate::Sum if element != Scalar::Bool => {
                        repeated.iter_mut().for_each(|part| *part = b.mul(*part, b.cast(count, part.element())));
                    }
                    Aggregate::Deviance => repeated[0] = b.cast(count, element),
                    _ => {}
                }
                monoid.combine(b, &state, &repeated)
            };
            state = b.if_else(b.cmp(Predicate::Lt, stored, cells), with_missing, |_| state.clone());
        }
        let kept = (0..root.input.rank()).filter(|axis| !root.op.axes().contains(axis));
        let indices: Vec<_> = kept.map(|axis| if root.axes.contains(&axis) { item } else { layer }).collect();
        let array = kernel.array(self.lowering.place(root.result), root.result.element(), root.result.rank());
        b.store(monoid.finish(b, &state), array, &indices);
    }
}

impl<'m> Sweep<'_, 'm> {
    /// A root's input at each of the thread's entries.
    pub fn cells(&mut self, root: &Root<'m>, layer: Value<'m>) -> Vec<Value<'m>> {
        self.cells.iter_mut().map(|cells| cells.at(self.kernel.b, root.input, root.index(layer))).collect()
    }
}

impl States {
    pub fn arrays<'m>(&self, kernel: &Kernel<'_, 'm>) -> State<'m> {
        self.0.iter().map(|(buffer, element)| kernel.array(buffer.clone(), *element, 1)).collect()
    }
}

/// The combination of the states numbered `start`, `start + step` and so on, below `stop`.
pub fn combine_range<'m>(
    b: Builder<'m>,
    monoid: Monoid<'m>,
    ([start, stop], step): ([Value<'m>; 2], usize),
    load: impl Fn(Builder<'m>, Value<'m>) -> State<'m>,
) -> State<'m> {
    let repeats = if step == 1 { 1 } else { LOADS };
    let carried = b.fold([start, stop, b.count_of(step * repeats)], vec![monoid.start(b)], |b, first, carried| {
        let state = |repeat: usize| {
            let (number, inside) = b.clamped(b.add(first, b.count_of(repeat * step)), stop);
            monoid.masked(b, inside, &load(b, number))
        };
        vec![monoid.absorb(b, &carried[0], &monoid.combine_all(b, &(0..repeats).map(state).collect::<Vec<_>>()))]
    });
    monoid.settle(&carried[0])
}
