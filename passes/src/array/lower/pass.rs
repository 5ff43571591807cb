//! Lowers an `array.pass`: finds its loops again, gives its results memory, and picks its kind of kernel.

use kdrv_dialects::{Builder, IndexKind, Op, Predicate, Value};
use kdrv_runtime::plan::Spelt;

use super::cells::{Cells, Point};
use super::kernel::{Kernel, Launch};
use super::monoid::{Monoid, State};
use super::threads::Counting;
use super::{Lowering, scan, streamed, tiled};
use crate::Result;
use crate::array::geometry::{Geometry, Level, Mode, THREADS};
use crate::array::nest::{Access, Role, Root, Scope, Var, is_cellwise, is_dense_work};

/// Neighbouring cells of a row or a column, and whether they are inside.
pub type Run<'m> = (Value<'m>, Vec<Point<'m>>);

pub struct Pass<'l, 'm> {
    pub lowering: &'l Lowering<'m>,
    pub op: Op<'m>,
    pub geometry: Geometry<'m>,
    outputs: Vec<Output<'m>>,
}

/// A value of the pass, and the array outside it that receives the value.
struct Output<'m> {
    level: Level,
    value: Access<'m>,
    target: Access<'m>,
}

pub fn lower<'m>(lowering: &Lowering<'m>, op: Op<'m>) -> Result {
    let (shapes, yielded) = (&lowering.shapes, op.body().yielded());
    let is_inline = |inner: Op<'m>| inner.parent_op() == Some(op) && is_cellwise(shapes, inner);
    let scope = Scope { shapes, is_inline: &is_inline };
    let invalid = || op.location().error("these ops cannot be one pass over memory");
    if !op.body().body().into_iter().all(is_dense_work) || !yielded.iter().all(|value| value.is_defined_inside(op)) {
        return Err(invalid());
    }
    let mut roots =
        op.body().body().into_iter().filter(|&inner| !is_inline(inner) || yielded.contains(&inner.result()));
    let first = scope.open(roots.next().ok_or_else(invalid)?);
    let nest = roots.try_fold(first, |nest, root| scope.join(&nest, root)).ok_or_else(invalid)?;
    let geometry = Geometry::of(shapes, &nest).ok_or_else(invalid)?;

    let mut outputs = Vec::new();
    for ((root, &level), order) in geometry.nest.roots.iter().zip(&geometry.levels).zip(&geometry.orders) {
        if root.op.name() == "array.assign" {
            outputs.push(Output { level, value: root.input.clone(), target: root.output.clone() });
        }
        for (result, _) in op.results().into_iter().zip(&yielded).filter(|(_, value)| **value == root.output.value) {
            lowering.allocate(result, order.clone());
            let target = Access { value: result, ..root.output.clone() };
            outputs.push(Output { level, value: root.output.clone(), target });
        }
    }
    let pass = Pass { lowering, op, geometry, outputs };
    match pass.geometry.mode {
        Mode::Flat => pass.flat(),
        Mode::Tiled(tile) => tiled::lower(&pass, tile),
        Mode::Streamed { vector, repeats, is_split } => streamed::lower(&pass, vector, repeats, is_split),
        Mode::Scan { lanes, is_split } => scan::lower(&pass, lanes, is_split),
    }
    Ok(())
}

impl<'m> Pass<'_, 'm> {
    fn flat(&self) {
        let kernel = Kernel::new(self.lowering, self.op);
        let (b, size) = (kernel.b, self.geometry.size(&self.geometry.columns));
        let index = b.index(IndexKind::Global, 0);
        b.when(b.cmp(Predicate::Lt, index, kernel.size(b, &size)), |b| {
            self.store(b, &mut Cells::new(&kernel, self.op), Level::Cell, &[(b.bool(true), vec![vec![Some(index)]])]);
        });
        let summary = self.summary("cell by cell");
        kernel.launch(Launch { is_plain: true, ..Launch::new(size.over(THREADS), THREADS, summary) });
    }

    /// Stores the outputs of a level at each list of points whose condition holds. All are computed first, so that an
    /// output may be an input too.
    pub fn store(&self, b: Builder<'m>, cells: &mut Cells<'_, 'm>, level: Level, places: &[Run<'m>]) {
        let outputs = || self.outputs.iter().filter(|output| output.level == level);
        let mut stores = Vec::new();
        for (holds, points) in places.iter().filter(|_| outputs().next().is_some()) {
            let each = outputs().flat_map(|output| points.iter().map(move |point| (output, point)));
            let computed =
                each.map(|(output, point)| (cells.at(b, &output.value, point), cells.address(&output.target, point)));
            stores.push((*holds, computed.collect::<Vec<_>>()));
        }
        for (holds, computed) in stores {
            b.when(holds, |b| computed.iter().for_each(|(cell, (array, indices))| _ = b.store(*cell, *array, indices)));
        }
    }

    /// The state of each of these cells of a root's input.
    pub fn states(
        &self,
        b: Builder<'m>,
        cells: &mut Cells<'_, 'm>,
        root: &Root<'m>,
        runs: &[Run<'m>],
    ) -> Vec<State<'m>> {
        let (monoid, kernel) = (Monoid::of(root.op), cells.kernel);
        let points = runs.iter().flat_map(|(inside, points)| points.iter().map(move |point| (*inside, point)));
        let state = |(inside, point)| {
            let cell = cells.at(b, &root.input, point);
            monoid.masked(b, inside, &monoid.lift(b, cell, || self.position(kernel, b, root, point)))
        };
        points.map(state).collect()
    }

    /// The number of a cell among those that `root` reduces, in C order.
    fn position(&self, kernel: &Kernel<'_, 'm>, b: Builder<'m>, root: &Root<'m>, point: &Point<'m>) -> Value<'m> {
        let mut vars: Vec<_> = root.op.axes().into_iter().filter_map(|axis| root.input.index[axis]).collect();
        vars.dedup();
        let extent = |var: usize| kernel.size(b, &self.geometry.nest.extents[var]);
        vars.into_iter()
            .filter_map(|var| Some((var, point[var]?)))
            .fold(b.i64(0), |outer, (var, own)| b.add(b.mul(outer, extent(var)), own))
    }

    /// The points of the `vector` cells that are number `flat` along these loops, whose innermost has whole vectors.
    pub fn points(
        &self,
        kernel: &Kernel<'_, 'm>,
        b: Builder<'m>,
        vars: &[Var],
        flat: Value<'m>,
        vector: usize,
    ) -> Vec<Point<'m>> {
        let extents = &self.geometry.nest.extents;
        let (mut point, mut rest) = (vec![None; extents.len()], flat);
        for (position, &var) in vars.iter().enumerate().rev() {
            let unit = b.count_of(if position + 1 == vars.len() { vector } else { 1 });
            let extent = || b.div_mod(kernel.size(b, &extents[var]), unit).0;
            let (outer, own) = if position == 0 { (rest, rest) } else { b.div_mod(rest, extent()) };
            (rest, point[var]) = (outer, Some(own));
        }
        let at = |offset: usize| {
            let mut point = point.clone();
            vars.last().inspect(|&&var| point[var] = point[var].map(|own| b.scaled(own, vector, b.count_of(offset))));
            point
        };
        (0..vector).map(at).collect()
    }

    /// What the pass reads and gives, and `how`.
    pub fn summary(&self, how: &str) -> String {
        let (geometry, arguments) = (&self.geometry, self.lowering.function.body().arguments());
        let name = |read: &Access<'m>| match arguments.iter().position(|&argument| argument == read.value) {
            Some(position) => format!("`{}`", self.lowering.entry.parameters[position]),
            None => "an earlier result".to_owned(),
        };
        let mut reads: Vec<String> = Vec::new();
        for name in geometry.nest.reads.iter().filter(|read| read.value.scalar().is_none()).map(name) {
            reads.extend((!reads.contains(&name)).then_some(name));
        }
        let gives = geometry.nest.roots.iter().map(|root| {
            let what = match root.role {
                Role::Store => "stores an array".to_owned(),
                Role::Reduce => format!("takes a {}", root.op.aggregate().name()).replace("a a", "an a"),
                Role::Scan => format!("takes a running {}", root.op.aggregate().name()),
            };
            root.op.location().span().map_or(what.clone(), |span| format!("{what} (line {})", span.line))
        });
        let names = self.lowering.plan.borrow().parameters.clone();
        let extents: Vec<_> = geometry.nest.extents.iter().map(|extent| Spelt(extent, &names).to_string()).collect();
        let over = if extents.is_empty() { String::new() } else { format!(", over {}", extents.join(" by ")) };
        let reads = if reads.is_empty() { "no array".into() } else { reads.join(", ") };
        format!("reads {reads}\n{}\n{how}{over}", gives.collect::<Vec<_>>().join("\n"))
    }
}

/// A point with the counters of both.
pub fn joined<'m>(one: &Point<'m>, other: &Point<'m>) -> Point<'m> {
    one.iter().zip(other).map(|(one, other)| one.or(*other)).collect()
}
