//! Types a function and builds its IR, in one walk of its syntax tree.
//!
//! Each expression evaluates to a [`Value`], which has a type and may be a constant; a branch on a constant is never
//! visited. A variable is a value, so a straight-line assignment may change its type. `flow` unifies variables where
//! paths meet, and `loops` repeats a body, in blocks that it discards, until its types are stable.

mod arrays;
mod body;
mod builtins;
mod call;
mod calls;
mod closures;
mod comparisons;
mod cuda;
mod expressions;
mod failures;
mod flow;
mod instances;
mod kernel;
mod literals;
mod loops;
mod names;
mod numeric;
mod operators;
mod sequences;
mod statements;
mod text;
mod time;
mod tuples;
mod value;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kdrv_dialects::{self as ir, Block, Builder, Const, Diagnostic, Entry, KernelOptions, Module, Space, Type};
use kdrv_runtime::{ArgType, Signature};

pub use self::body::emit_body;
use self::flow::{Exit, Tail};
use self::instances::Instance;
pub(crate) use self::numeric::{Term, libdevice_formula, ufunc_formula};
use self::value::{GroupKind, Leaf, Number, Shape, Value};
use crate::Function;
use crate::form::Uses;
use crate::object::{Captured, Contents, Namespace, Object};
use crate::syntax::liveness::Liveness;
use crate::syntax::{Name, Range, walk};

/// How many expressions and statements one kernel may visit, counting each repeat of a loop's body.
const MAX_STEPS: usize = 1_000_000;

/// The dotted path of every library name that a kernel may use.
pub fn library_names() -> impl Iterator<Item = &'static str> {
    builtins::names().chain(cuda::names()).chain(numeric::names())
}

/// Adds `simt.kernel @symbol` to `module`, and a `simt.func` for each device function at each set of types.
///
/// Globals are read now. On an error the module is left as it was.
pub fn emit_kernel(
    module: &Module,
    function: &Arc<Function>,
    signature: &Signature,
    options: &KernelOptions,
    symbol: &str,
) -> Result<Uses, Diagnostic> {
    let (mut parameters, shapes) = kernel::parameters(function, signature)?;
    let globals = function.globals.clone().ok_or_else(|| Diagnostic::new("this function is not a kernel"))?;
    let mut unit = Unit::new(module, symbol, options);
    let body = Emitter::new(&mut unit, function, globals, &shapes).and_then(|mut emitter| {
        emitter.body()?;
        Ok((emitter.block, emitter.device_arrays()))
    });
    let kernel = body.map(|(body, arrays)| {
        let (name, mut signature, options) = (function.name().into(), signature.clone(), options.clone());
        for (position, array) in arrays.iter().enumerate() {
            let Contents::Device(handle) = &array.contents else { continue };
            signature.args.push(ArgType::Array(kernel::storage_type(array)));
            parameters.push(format!("captured[{position}]"));
            unit.uses.arrays.push(handle.clone());
        }
        let entry = Entry { name, signature, parameters, options, ..Entry::default() };
        remove_unused_values(body);
        Builder::at_end(module.body(), module.location(&function.span())).kernel(symbol, &entry, body)
    });
    unit.remove_uncalled_functions(kernel.as_ref().ok().copied());
    kernel.map(|_| unit.uses)
}

fn shape_of(ty: &ArgType) -> Option<Shape> {
    match ty {
        ArgType::Scalar(ty) => Some(Shape::Number(*ty)),
        ArgType::Array(array) => Some(Shape::Array(array.element, array.rank)),
        _ => None,
    }
}

/// Drops what was computed only for its type, such as the other extents in `a.shape[0]`.
fn remove_unused_values(block: Block<'_>) {
    for op in block.walk().into_iter().rev() {
        if flow::is_pure(op) && !op.results().iter().any(|result| result.is_used()) {
            op.erase();
        }
    }
}

/// How a parameter gets its value.
#[derive(Clone, PartialEq)]
enum Parameter {
    Passed(Shape),
    Default,
}

/// A kernel and the device functions that it calls.
struct Unit<'m> {
    module: &'m Module,
    symbol: &'m str,
    options: &'m KernelOptions,
    instances: Vec<Instance>,
    /// The device functions that are being compiled, the outermost first.
    frames: Vec<Instance>,
    uses: Uses,
    /// The symbols that `uses` has a declaration of.
    foreign_names: walk::Names,
    /// Whether a call's constant integers are compiled into its callee, which could not do without them.
    passes_constants: bool,
    steps: usize,
}

impl<'m> Unit<'m> {
    fn new(module: &'m Module, symbol: &'m str, options: &'m KernelOptions) -> Self {
        let (instances, frames, uses, foreign_names) = Default::default();
        Unit { module, symbol, options, instances, frames, uses, foreign_names, passes_constants: false, steps: 0 }
    }
}

type Variables<'m> = BTreeMap<Name, Value<'m>>;

enum Failure {
    Error(Diagnostic),
    /// A variable has no type yet. In a loop, a later statement may give it one for the next attempt.
    Unset(Diagnostic),
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Failure::Error(diagnostic)
    }
}

type Result<T, E = Failure> = std::result::Result<T, E>;

/// One function, at one set of types.
struct Emitter<'u, 'm> {
    unit: &'u mut Unit<'m>,
    function: Arc<Function>,
    globals: Arc<dyn Namespace>,
    /// The globals read so far, so that each has one value throughout.
    frozen: HashMap<Name, Object>,
    locals: walk::Names,
    liveness: Liveness,
    /// The function's outermost block.
    entry: Block<'m>,
    captured: RefCell<Vec<(Arc<Captured>, ir::Value<'m>)>>,
    /// The complex numbers that are weak.
    complex_literals: RefCell<Vec<ir::Value<'m>>>,
    /// A ufunc never raises.
    is_in_ufunc: bool,
    /// Where ops go, and the source that they come from.
    block: Block<'m>,
    here: Range,
    variables: Variables<'m>,
    /// What was last assigned to each variable, on any path.
    assigned: Variables<'m>,
    /// The statements of the enclosing loops.
    loops: Vec<Range>,
    /// How many regions enclose `block`.
    depth: usize,
    /// The first [`Failure::Unset`] that this attempt at a loop has passed over.
    deferred: Option<Diagnostic>,
}

impl<'u, 'm> Emitter<'u, 'm> {
    fn new(
        unit: &'u mut Unit<'m>,
        function: &Arc<Function>,
        globals: Arc<dyn Namespace>,
        parameters: &[Parameter],
    ) -> Result<Self, Diagnostic> {
        let def = &function.def;
        let passed =
            parameters.iter().filter_map(|p| if let Parameter::Passed(shape) = p { Some(shape) } else { None });
        let block = unit.module.block(&passed.flat_map(Shape::types).collect::<Vec<_>>());
        let mut emitter = Self {
            unit,
            function: function.clone(),
            globals,
            frozen: HashMap::new(),
            locals: &(&def.locals() - &walk::outer_names(&def.body)) | &function.enclosed.iter().cloned().collect(),
            liveness: Liveness::of(def),
            entry: block,
            captured: RefCell::default(),
            complex_literals: RefCell::default(),
            is_in_ufunc: false,
            block,
            here: def.name_range,
            variables: Variables::new(),
            assigned: Variables::new(),
            loops: Vec::new(),
            depth: 0,
            deferred: None,
        };
        let mut leaves = block.arguments().into_iter().map(Leaf::Ir);
        let names = def.parameters.iter().map(|declared| (&declared.name, declared.range));
        for ((name, range), parameter) in
            names.chain(function.enclosed.iter().map(|name| (name, def.name_range))).zip(parameters)
        {
            let value = emitter.at(range, |emitter| match parameter {
                Parameter::Passed(shape) => emitter.thawed(shape.assemble(&mut leaves)),
                Parameter::Default => emitter.default(function, name),
            })?;
            if !matches!(value, Value::Static(Object::Unusable(_))) {
                emitter.variables.insert(name.clone(), value);
            }
        }
        Ok(emitter)
    }

    /// A number that was passed as part of its parameter's type is a constant again.
    fn thawed(&self, value: Value<'m>) -> Result<Value<'m>, Diagnostic> {
        match &value {
            Value::Static(object @ (Object::Int(_) | Object::Float(_) | Object::Typed(..))) => self.constant(object),
            Value::Group(kind @ GroupKind::Tuple(_), items) => {
                let items = items.iter().map(|item| self.thawed(item.clone()));
                Ok(Value::Group(kind.clone(), items.collect::<Result<_, _>>()?))
            }
            _ => Ok(value),
        }
    }

    /// Compiles the body, and gives the value that it returns, unless each one awaits the result of a recursion.
    fn body(&mut self) -> Result<Option<Value<'m>>, Diagnostic> {
        let def = self.function.def.clone();
        let flow = self.statements(&def.body, Tail::Return);
        match (self.deferred.take(), flow) {
            (_, Err(Failure::Error(diagnostic))) => Err(diagnostic),
            (_, flow) if self.unit.is_guessing() => Ok(flow.ok().and_then(|flow| flow.result(Exit::Return))),
            (Some(diagnostic), _) | (_, Err(Failure::Unset(diagnostic))) => Err(diagnostic),
            (None, Ok(flow)) => Ok(Some(flow.result(Exit::Return).unwrap_or_else(|| self.with_writes(Value::NONE)))),
        }
    }

    fn is_kernel(&self) -> bool {
        self.unit.frames.is_empty()
    }

    fn b(&self) -> Builder<'m> {
        Builder::at_end(self.block, self.unit.module.location(&self.function.source.span(self.here)))
    }

    /// Does `work` with its ops and errors placed at `range`.
    fn at<T>(&mut self, range: Range, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.here, range);
        let result = crate::syntax::with_stack(|| work(self));
        self.here = outer;
        result
    }

    fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.function.source.error(self.here, message)
    }

    fn step(&mut self) -> Result<(), Diagnostic> {
        self.unit.steps += 1;
        if self.unit.steps > MAX_STEPS {
            let help = "nest fewer loops over tuples, and give each accumulator its final type before its loop";
            return Err(self.error("this kernel is too large to compile").with_help(help));
        }
        Ok(())
    }

    /// `None` in place of a [`Failure::Unset`] within a loop or a recursion, whose next attempt may know the variable.
    fn defer<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(Failure::Unset(diagnostic)) if !self.loops.is_empty() || self.unit.is_guessing() => {
                self.deferred.get_or_insert(diagnostic);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Zero, or an array of one element: what an unset variable holds, and what stands in for a value unused.
    fn filler(&self, ty: Type) -> Leaf<'m> {
        match (ty.scalar(), ty.array()) {
            (Some(ty), _) if ty.is_complex() => Leaf::Ir(self.b().float(ty, 0.0)),
            (Some(ty), _) => Leaf::Known(ty, if ty.is_float() { Const::Float(0.0) } else { Const::Int(0) }),
            (_, Some((element, rank))) => {
                let b = Builder::at_end(self.entry, self.b().location());
                Leaf::Ir(b.alloc(Space::Local, element, &vec![1; rank], element.bytes(), ""))
            }
            _ => unreachable!("a leaf is a number or an array"),
        }
    }

    fn zero(&self, shape: &Shape) -> Value<'m> {
        shape.assemble(&mut shape.types().into_iter().map(|ty| self.filler(ty)))
    }

    /// `value` as a `shape` that its own unifies to.
    fn convert(&self, value: &Value<'m>, shape: &Shape) -> Value<'m> {
        match (value, shape) {
            (Value::Number(number), Shape::Number(ty)) => self.cast(*number, *ty).into(),
            (Value::Group(GroupKind::Member(_), code), Shape::Number(_)) => self.convert(&code[0], shape),
            (_, Shape::Group(GroupKind::Optional, parts)) if !matches!(value, Value::Group(GroupKind::Optional, _)) => {
                let is_present = !matches!(value, Value::Static(Object::None));
                let value = if is_present { self.convert(value, &parts[1]) } else { self.zero(&parts[1]) };
                Value::Group(GroupKind::Optional, [Number::bool(is_present).into(), value].into())
            }
            (_, Shape::Group(kind @ GroupKind::Time(to), _)) if let Some((from, count)) = time::as_time(value) => {
                Value::wrapping(kind.clone(), self.rescaled(count, from, to.unit))
            }
            (Value::Group(_, items), Shape::Group(kind, shapes)) => {
                let items = items.iter().zip(shapes).map(|(item, shape)| self.convert(item, shape));
                Value::Group(kind.clone(), items.collect())
            }
            _ => value.clone(),
        }
    }

    /// `value` where it must not be `None`.
    fn present(&self, value: &Value<'m>) -> Value<'m> {
        match value {
            Value::Group(GroupKind::Optional, parts) if let [Value::Number(is_present), value] = &parts[..] => {
                self.raise_if(self.not(*is_present), "TypeError", &format!("expected {}, got None", value.shape()));
                value.clone()
            }
            _ => value.clone(),
        }
    }

    /// `value` as an operand: present, and a number if it is a member of an enum of integers.
    fn plain(&self, value: &Value<'m>) -> Value<'m> {
        match self.present(value) {
            Value::Group(GroupKind::Member(class), code) if class.is_int => code[0].clone(),
            other => other,
        }
    }

    fn emit_all(&self, leaves: impl IntoIterator<Item = Leaf<'m>>) -> Vec<ir::Value<'m>> {
        let b = self.b();
        leaves.into_iter().map(|leaf| leaf.emit(b)).collect()
    }
}
