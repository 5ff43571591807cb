//! The nodes of a trace, and the IR that they become.

use std::collections::{BTreeSet, HashMap};

use kdrv_dialects::{Aggregate, ArrayEntry, Attr, Builder, KernelOptions, Module, Op, Scalar, Span, Type, Value};

use super::{Array, Item, RefusalKind, Result, Weak, promotion};
use crate::emit::Term;

/// The calls of one function, at one set of types.
#[derive(Default)]
pub struct Trace {
    nodes: Vec<Node>,
    /// The node and the name of each.
    parameters: Vec<(usize, String)>,
    /// The parameter for each [`Weak::Supplied`], in each type.
    supplied: HashMap<(usize, Scalar), (usize, Array)>,
    /// What each call so far has given, so that work which is written twice is done once.
    pub(super) known: HashMap<String, Item>,
    /// That of the call in hand.
    pub(super) span: Span,
}

/// The length of an axis, in terms of the arguments.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// A parameter, and one of its axes.
    Of(usize, usize),
    /// That one of these which is not 1, if there is one.
    Broadcast(BTreeSet<Extent>),
    Product(Vec<Extent>),
}

struct Node {
    work: Work,
    element: Scalar,
    operands: Vec<usize>,
    extents: Vec<Extent>,
    /// Whether the pass for sparse matrices may leave cells of it unstored.
    may_be_sparse: bool,
    span: Span,
}

/// One cell of a map, from one cell of each operand. `None` is a formula that is missing for these types.
type Formula = Box<dyn for<'m> Fn(&[Term<'m>]) -> Option<Term<'m>> + Send + Sync>;

enum Work {
    Parameter(Type),
    Constant(Weak),
    Map { axes: Vec<Vec<Option<usize>>>, marks: Marks, formula: Formula },
    Reduce { aggregate: Aggregate, axes: Vec<usize>, may_be_empty: bool },
    Scan(Aggregate, usize),
    Extent(usize),
    Flatten,
}

/// The attributes of an `array.map`.
#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    pub exact: Option<usize>,
    pub product: bool,
}

impl Trace {
    /// Adds a parameter: a dense or a sparse array, or a NumPy scalar.
    pub fn parameter(&mut self, name: &str, ty: Type) -> Item {
        self.add_parameter(name, ty).into()
    }

    /// Each parameter that stands for a [`Weak::Supplied`]: its position, the number's `id`, and the type to give it in.
    pub fn supplied(&self) -> Vec<(usize, usize, Scalar)> {
        self.supplied.iter().map(|(&(id, ty), &(position, _))| (position, id, ty)).collect()
    }

    pub fn parameter_count(&self) -> usize {
        self.parameters.len()
    }

    pub fn extents(&self, array: &Array) -> Vec<Extent> {
        let own = &self.nodes[array.node].extents;
        array.axes.iter().map(|axis| axis.map_or(Extent::Broadcast(BTreeSet::new()), |at| own[at].clone())).collect()
    }

    /// Whether it is a sparse argument, or cell-wise work on one.
    pub fn may_be_sparse(&self, array: &Array) -> bool {
        self.nodes[array.node].may_be_sparse
    }

    fn add_parameter(&mut self, name: &str, ty: Type) -> Array {
        let (element, rank) = match ty {
            Type::Dense { element, rank } => (element, rank),
            Type::Csr { element, .. } => (element, 2),
            other => (other.scalar().unwrap_or(Scalar::I64), 0),
        };
        let extents = (0..rank).map(|axis| Extent::Of(self.parameters.len(), axis)).collect();
        self.parameters.push((self.nodes.len(), name.into()));
        self.push(Work::Parameter(ty), element, Vec::new(), extents)
    }

    fn push(&mut self, work: Work, element: Scalar, operands: Vec<usize>, extents: Vec<Extent>) -> Array {
        let may_be_sparse = match work {
            Work::Map { .. } => operands.iter().any(|&operand| self.nodes[operand].may_be_sparse),
            _ => matches!(work, Work::Parameter(Type::Csr { .. })),
        };
        let array = Array { node: self.nodes.len(), element, axes: (0..extents.len()).map(Some).collect() };
        self.nodes.push(Node { work, element, operands, extents, may_be_sparse, span: self.span.clone() });
        array
    }

    /// An operand for work in `ty`. A Python number takes that type, and an array keeps its own.
    pub(super) fn operand(&mut self, item: &Item, ty: Scalar) -> Result<Array> {
        let constant = match item {
            Item::Array(array) | Item::Weak(Weak::Computed(array)) => return Ok(array.clone()),
            Item::Weak(Weak::Supplied { id, default }) => {
                // What Python would refuse to convert is left to the device's cast.
                let is_direct = !default.is_complex() && (default.is_integer() || !ty.is_integer());
                return Ok(self.supply(*id, if is_direct { ty } else { *default }));
            }
            Item::Weak(Weak::Int(whole)) if ty.is_integer() && !promotion::range_of(ty).contains(whole) => {
                return Err(RefusalKind::Overflow.because(format!("Python integer {whole} out of bounds for {ty}")));
            }
            Item::Weak(constant) => constant.clone(),
            Item::Bool(flag) => Weak::Int((*flag).into()),
            other => return other.mismatch("an array or a number"),
        };
        Ok(self.push(Work::Constant(constant), ty, Vec::new(), Vec::new()))
    }

    fn supply(&mut self, id: usize, ty: Scalar) -> Array {
        if let Some((_, array)) = self.supplied.get(&(id, ty)) {
            return array.clone();
        }
        let position = self.parameters.len();
        let array = self.add_parameter(&format!("number{position}"), ty.into());
        self.supplied.insert((id, ty), (position, array.clone()));
        array
    }

    /// `np.asarray(item)`.
    pub(super) fn array(&mut self, item: &Item) -> Result<Array> {
        self.operand(item, item.element()?)
    }

    /// A map of operands that broadcast as in NumPy. The formula's result is cast to `element`.
    pub(super) fn map(
        &mut self,
        operands: &[Array],
        element: Scalar,
        marks: Marks,
        formula: impl for<'m> Fn(&[Term<'m>]) -> Option<Term<'m>> + Send + Sync + 'static,
    ) -> Array {
        let rank = operands.iter().map(Array::rank).max().unwrap_or(0);
        let (mut axes, mut meeting) = (Vec::new(), vec![BTreeSet::new(); rank]);
        for operand in operands {
            let own = &self.nodes[operand.node].extents;
            let place = |at| Some(operand.axes.iter().position(|&axis| axis == Some(at))? + rank - operand.rank());
            for (axis, extent) in own.iter().enumerate().filter_map(|(at, extent)| Some((place(at)?, extent))) {
                match extent {
                    Extent::Broadcast(several) => meeting[axis].extend(several.iter().cloned()),
                    one => _ = meeting[axis].insert(one.clone()),
                }
            }
            axes.push((0..own.len()).map(place).collect());
        }
        let work = Work::Map { axes, marks, formula: Box::new(formula) };
        let extents = meeting.into_iter().map(Extent::Broadcast).collect();
        self.push(work, element, operands.iter().map(|operand| operand.node).collect(), extents)
    }

    pub(super) fn cast(&mut self, array: &Array, ty: Scalar) -> Array {
        if array.element == ty { array.clone() } else { self.copy(array, ty) }
    }

    fn copy(&mut self, array: &Array, ty: Scalar) -> Array {
        self.map(std::slice::from_ref(array), ty, Marks::default(), |cells| Some(cells[0]))
    }

    /// The same cells, in a node that is an array with just these axes.
    pub(super) fn plain(&mut self, array: &Array) -> Array {
        let node = &self.nodes[array.node];
        let is_scalar = matches!(node.work, Work::Parameter(Type::Scalar(_)) | Work::Constant(_) | Work::Extent(_));
        let is_whole = array.axes.iter().copied().eq((0..node.extents.len()).map(Some));
        if is_whole && !is_scalar { array.clone() } else { self.copy(array, array.element) }
    }

    /// `axes` ascend. With `may_be_empty`, the least or greatest of nothing is the value that loses to every other.
    pub(super) fn reduce(&mut self, aggregate: Aggregate, array: &Array, axes: &[usize], may_be_empty: bool) -> Array {
        let input = self.plain(array);
        let kept = self.extents(&input).into_iter().enumerate().filter(|(axis, _)| !axes.contains(axis));
        let element = if aggregate.is_position() { Scalar::I64 } else { input.element };
        let work = Work::Reduce { aggregate, axes: axes.to_vec(), may_be_empty };
        self.push(work, element, vec![input.node], kept.map(|pair| pair.1).collect())
    }

    pub(super) fn scan(&mut self, aggregate: Aggregate, array: &Array, axis: usize) -> Array {
        let input = self.plain(array);
        self.push(Work::Scan(aggregate, axis), input.element, vec![input.node], self.extents(&input))
    }

    pub(super) fn flatten(&mut self, array: &Array) -> Array {
        let long: Vec<_> = array.axes.iter().copied().filter(Option::is_some).collect();
        if long.len() < 2 {
            return Array { axes: vec![long.first().copied().flatten()], ..*array };
        }
        let input = if self.may_be_sparse(array) { self.copy(array, array.element) } else { self.plain(array) };
        self.push(Work::Flatten, input.element, vec![input.node], vec![Extent::Product(self.extents(&input))])
    }

    /// The product of these extents, as a Python number.
    pub(super) fn count(&mut self, array: &Array, axes: &[usize]) -> Item {
        let extent = |own| self.push(Work::Extent(own), Scalar::I64, vec![array.node], Vec::new());
        let extents: Vec<_> = axes.iter().filter_map(|&axis| array.axes[axis]).map(extent).collect();
        Item::Weak(match &extents[..] {
            [] => Weak::Int(1),
            [only] => Weak::Computed(only.clone()),
            _ => Weak::Computed(self.map(&extents, Scalar::I64, Marks::default(), |cells| {
                cells.iter().copied().reduce(|product, cell| product * cell)
            })),
        })
    }

    /// Adds the `array.func` that gives these results to `module`.
    pub fn finish<'m>(
        &mut self,
        module: &'m Module,
        symbol: &str,
        name: &str,
        results: &[Item],
        span: &Span,
    ) -> Result<Op<'m>> {
        self.span = span.clone();
        let mut given = Vec::new();
        for result in results {
            let array = self.array(result).map_err(|refusal| refusal.at(span))?;
            let array = self.plain(&array);
            let is_own = matches!(self.nodes[array.node].work, Work::Map { .. } | Work::Reduce { .. } | Work::Scan(..));
            given.push(
                if is_own && !given.contains(&array.node) { array } else { self.copy(&array, array.element) }.node,
            );
        }
        let mut needed: BTreeSet<_> = given.iter().copied().collect();
        for (at, node) in self.nodes.iter().enumerate().rev() {
            if needed.contains(&at) {
                needed.extend(&node.operands);
            }
        }

        let (body, mut values) = (module.block(&[]), HashMap::new());
        for (at, node) in self.nodes.iter().enumerate() {
            let b = Builder::at_end(body, module.location(&node.span));
            let input = || values[&node.operands[0]];
            let value = match &node.work {
                Work::Parameter(ty) => body.add_argument(*ty),
                Work::Constant(_) => continue,
                _ if !needed.contains(&at) => continue,
                Work::Map { axes, marks, formula } => self.emit_map(b, node, axes, *marks, formula, &values)?,
                Work::Reduce { aggregate, axes, may_be_empty } => {
                    let result = b.reduce(*aggregate, input(), axes);
                    result
                        .defining_op()
                        .filter(|_| *may_be_empty)
                        .inspect(|op| op.set_attr("may_be_empty", &Attr::Unit));
                    result
                }
                Work::Scan(aggregate, axis) => b.scan(*aggregate, dense(b, input()), *axis),
                Work::Extent(axis) => b.array_extent(input(), *axis),
                Work::Flatten => b.flatten(input()),
            };
            values.insert(at, value);
        }
        let entry = ArrayEntry {
            name: name.into(),
            parameters: self.parameters.iter().map(|(_, name)| name.clone()).collect(),
            options: KernelOptions { fma: false, ..KernelOptions::default() },
            ..ArrayEntry::default()
        };
        let results: Vec<_> = given.iter().map(|node| values[node]).collect();
        Ok(Builder::at_end(module.body(), module.location(span)).array_function(symbol, &entry, body, &results))
    }

    /// Constants go inside the body, where the pass for sparse matrices can see whether zeros stay zero.
    fn emit_map<'m>(
        &self,
        b: Builder<'m>,
        node: &Node,
        axes: &[Vec<Option<usize>>],
        marks: Marks,
        formula: &Formula,
        values: &HashMap<usize, Value<'m>>,
    ) -> Result<Value<'m>> {
        let placed = node.operands.iter().zip(axes);
        let operands: Vec<_> = placed.filter_map(|(at, axes)| Some((*values.get(at)?, axes.clone()))).collect();
        let mut is_missing = false;
        let result = b.map(&operands, node.extents.len(), |b, cells| {
            let mut cells = cells.iter().copied();
            let cell = |&at: &usize| match &self.nodes[at].work {
                Work::Constant(number) => constant(b, number, self.nodes[at].element),
                _ => cells.next(),
            };
            let terms: Vec<_> = node.operands.iter().filter_map(cell).map(|value| Term { b, value }).collect();
            let cell = formula(&terms);
            is_missing = cell.is_none();
            cell.map_or_else(|| b.int(node.element, 0), |cell| cell.to(node.element).value)
        });
        if is_missing {
            return Err(super::unsupported(format!("this function of {}", node.element)).at(&node.span));
        }
        if let Some(map) = result.defining_op() {
            marks.exact.inspect(|&axis| map.set_attr("exact", &Attr::i64(axis as i64)));
            marks.product.then(|| map.set_attr("product", &Attr::Unit));
        }
        Ok(result)
    }
}

fn dense<'m>(b: Builder<'m>, array: Value<'m>) -> Value<'m> {
    if matches!(array.ty(), Type::Csr { .. }) { b.copy_of(array) } else { array }
}

fn constant<'m>(b: Builder<'m>, number: &Weak, ty: Scalar) -> Option<Value<'m>> {
    let part = if ty == Scalar::C64 { Scalar::F32 } else { Scalar::F64 };
    Some(match *number {
        Weak::Int(whole) => b.int(ty, whole),
        Weak::Float(real) => b.float(ty, real),
        Weak::Complex(real, imag) => b.cast(b.complex(b.float(part, real), b.float(part, imag)), ty),
        Weak::Computed(_) | Weak::Supplied { .. } => return None,
    })
}
