//! A kernel op with its record, and what that says about its arrays.

use std::collections::HashSet;

use kdrv_dialects::{Block, Entry, Module, Op, Scalar, Space, Type, Value, View};
use kdrv_runtime::{ArgType, ArrayFacts, Facts, LaunchRule};

use crate::Result;

/// A `simt.kernel` whose record agrees with its parameters.
pub struct Kernel<'m> {
    pub op: Op<'m>,
    pub entry: Entry,
    /// The array parameters, in order.
    pub arrays: Vec<Value<'m>>,
}

impl<'m> Kernel<'m> {
    pub fn all(module: &'m Module) -> Result<Vec<Kernel<'m>>> {
        module.body().ops().into_iter().filter(|op| op.name() == "simt.kernel").map(Kernel::read).collect()
    }

    /// The kernels that were given launch facts.
    pub fn variants(module: &'m Module) -> Result<Vec<Kernel<'m>>> {
        Ok(Kernel::all(module)?.into_iter().filter(|kernel| kernel.entry.facts != Facts::default()).collect())
    }

    pub fn read(op: Op<'m>) -> Result<Kernel<'m>> {
        let entry = op.entry()?;
        let parameters = op.body().arguments();
        let arrays: Vec<_> = parameters.iter().copied().filter(|value| value.ty().array().is_some()).collect();
        match disagreement(&entry, &parameters) {
            Some(what) => Err(op.location().error(format!("the `simt.entry` of this kernel has {what}"))),
            None => Ok(Kernel { op, entry, arrays }),
        }
    }

    /// A device function that stays a function, of whose callers nothing is assumed.
    pub fn callee(&self, op: Op<'m>) -> Kernel<'m> {
        Kernel { op, entry: Entry { options: self.entry.options.clone(), ..Entry::default() }, arrays: Vec::new() }
    }

    pub fn body(&self) -> Block<'m> {
        self.op.body()
    }

    pub fn is_regrouped(&self) -> bool {
        self.entry.rule != LaunchRule::AsWritten
    }

    /// The shape of the blocks that `simt.index` sees, where it is known.
    pub fn block_shape(&self) -> Option<[u32; 3]> {
        self.entry.facts.block.filter(|_| !self.is_regrouped())
    }

    /// What the launch and the signature promise of an array. Little is known of one that is not a parameter.
    pub fn facts_of(&self, array: Value<'m>) -> ArrayFacts {
        let Some(index) = self.position(array) else {
            return ArrayFacts { index32: matches!(array.view(), View::Alloc(_)), ..ArrayFacts::default() };
        };
        let mut facts = self.entry.facts.arrays.get(index).copied().unwrap_or_default();
        facts.unit_axis = facts.unit_axis.or_else(|| self.entry.signature.arrays().nth(index)?.unit_axis());
        facts
    }

    /// Whether no thread can change the array during the launch.
    pub fn is_constant(&self, array: Value<'m>) -> bool {
        let array = whole_of(array);
        array.view() == View::Alloc(Space::Constant)
            || self.position(array).is_some_and(|index| !self.is_written(index)) && self.facts_of(array).disjoint
    }

    pub fn is_written(&self, index: usize) -> bool {
        self.entry.written.get(index).copied().unwrap_or(true)
    }

    /// Whether a store to one of the arrays could change the other.
    pub fn may_alias(&self, a: Value<'m>, b: Value<'m>) -> bool {
        let (a, b) = (whole_of(a), whole_of(b));
        let apart = |a, b| self.facts_of(a).disjoint && self.position(b).is_some();
        a == b || !(apart(a, b) || apart(b, a))
    }

    /// For each array parameter, whether some op may write through it.
    pub fn find_written(&self) -> Vec<bool> {
        let mut written = HashSet::new();
        for op in self.body().walk() {
            let arrays = op.operands().into_iter().filter(|value| value.ty().array().is_some());
            if op.own_effect() >= kdrv_dialects::Effect::Write {
                arrays.for_each(|array| add_sources(array, &mut written));
            }
        }
        self.arrays.iter().map(|array| written.contains(array)).collect()
    }

    /// Whether the array is a parameter of a kernel, or a view of one.
    pub fn is_argument(&self, array: Value<'m>) -> bool {
        self.position(whole_of(array)).is_some()
    }

    fn position(&self, array: Value<'m>) -> Option<usize> {
        self.arrays.iter().position(|&parameter| parameter == array)
    }
}

/// The array of which this is a view, or itself.
pub fn whole_of(array: Value<'_>) -> Value<'_> {
    if let View::Part(whole) = array.view() { whole_of(whole) } else { array }
}

/// Adds `array` and every array that it may be, or be a view of.
fn add_sources<'m>(array: Value<'m>, found: &mut HashSet<Value<'m>>) {
    let mut pending = vec![array];
    while let Some(array) = pending.pop() {
        let Some(op) = array.defining_op().or(array.block().parent_op()).filter(|_| found.insert(array)) else {
            continue;
        };
        let yielded = |offset| op.blocks().into_iter().filter_map(move |block| block.yielded().get(offset).copied());
        let sources: Vec<_> = match op.view() {
            _ if op.name() == "simt.kernel" => continue,
            View::If(_) => yielded(array.position()).collect(),
            _ => op.operands().into_iter().chain(op.blocks().into_iter().flat_map(Block::yielded)).collect(),
        };
        let is_loop = !op.blocks().is_empty();
        pending.extend(sources.into_iter().filter(|source| match is_loop {
            true => source.ty() == array.ty(),
            false => source.ty().array().is_some(),
        }));
    }
}

fn disagreement(entry: &Entry, parameters: &[Value<'_>]) -> Option<&'static str> {
    let declared = entry.signature.args.iter().map(|arg| match arg {
        ArgType::Scalar(scalar) => Some(Type::Scalar(*scalar)),
        ArgType::Array(array) => Some(Type::Array { element: array.element, rank: array.rank }),
        _ => None,
    });
    let logical_grid = if entry.rule == LaunchRule::AsWritten { 0 } else { 3 };
    let declared = declared.chain(std::iter::repeat_n(Some(Scalar::I32.into()), logical_grid));
    let arrays = entry.signature.arrays().count();
    let facts = &entry.facts;
    let has_axis = |(facts, array): (&ArrayFacts, &kdrv_runtime::ArrayType)| facts.unit_axis < Some(array.rank);
    if !declared.eq(parameters.iter().map(|value| Some(value.ty()))) {
        Some("a signature that is not that of its parameters")
    } else if ![0, arrays].contains(&facts.arrays.len())
        || !facts.arrays.iter().zip(entry.signature.arrays()).all(has_axis)
    {
        Some("facts that do not fit its arrays")
    } else if ![0, arrays].contains(&entry.written.len()) {
        Some("a list of written arrays that does not fit its arrays")
    } else if facts.block.is_some_and(|block| kdrv_runtime::LaunchShape::checked_block(&block.map(i64::from)).is_err())
    {
        Some("a block shape that no launch can have")
    } else {
        None
    }
}
