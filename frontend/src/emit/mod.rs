//! Types a function and builds its IR, in one walk of its syntax tree.
//!
//! Each expression evaluates to a [`Value`], which has a type and may be a constant; a branch on a constant is never
//! visited. A variable is a value, so a straight-line assignment may change its type. `flow` unifies variables where
//! paths meet, and `loops` repeats a body, in blocks that it discards, until its types are stable.

mod arrays;
mod builtins;
mod call;
mod calls;
mod comparisons;
mod cuda;
mod expressions;
mod flow;
mod loops;
mod names;
mod numeric;
mod operators;
mod statements;
mod tuples;
mod value;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kdrv_dialects::{self as ir, Block, Builder, Const, Diagnostic, Entry, KernelOptions, Module, Type};
use kdrv_runtime::{ArgType, Signature};

use self::calls::Instance;
use self::flow::{Exit, Tail};
use self::value::{Leaf, Shape, Value};
use crate::Function;
use crate::arguments::{self, Argument, counted};
use crate::object::{Namespace, Object};
use crate::syntax::liveness::Liveness;
use crate::syntax::{Name, ParameterKind, Range, walk};

/// How many expressions and statements one kernel may visit, counting each repeat of a loop's body.
const MAX_STEPS: usize = 1_000_000;

/// The dotted path of every library name that a kernel may use.
pub fn library_names() -> impl Iterator<Item = &'static str> {
    builtins::NAMES.into_iter().chain(cuda::names()).chain(numeric::names())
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
) -> Result<crate::Uses, Diagnostic> {
    let (parameters, shapes) = kernel_parameters(function, signature)?;
    let globals = function.globals.clone().ok_or_else(|| Diagnostic::new("this function is not a kernel"))?;
    let mut unit = Unit { module, symbol, options, instances: Vec::new(), callers: Vec::new(), steps: 0 };
    let body = Emitter::new(&mut unit, function, globals, &shapes).and_then(|mut emitter| {
        emitter.body()?;
        Ok(emitter.block)
    });
    let kernel = body.map(|body| {
        let (name, signature, options) = (function.name().into(), signature.clone(), options.clone());
        let entry = Entry { name, signature, parameters, options, ..Entry::default() };
        remove_unused_values(body);
        Builder::at_end(module.body(), module.location(&function.span())).kernel(symbol, &entry, body)
    });
    unit.remove_uncalled_functions(kernel.as_ref().ok().copied());
    kernel.map(|_| crate::Uses::default())
}

/// The name of each argument of the launch, and the shape of each parameter of the `def`.
fn kernel_parameters(function: &Function, signature: &Signature) -> Result<(Vec<String>, Vec<Parameter>), Diagnostic> {
    let error = |message: String| Diagnostic::new(message).at(function.span());
    let given = signature.args.iter().map(|ty| shape_of(ty).ok_or_else(|| error(format!("{ty} is not supported yet"))));
    let bound = arguments::bind(&function.def, given.collect::<Result<_, _>>()?, Vec::new()).map_err(|why| {
        let is_plain = function.def.parameters.iter().all(|p| p.kind == ParameterKind::Ordinary);
        let (wanted, given) = (counted(function.def.parameters.len(), "argument"), signature.args.len());
        let message = format!("`{}` takes {wanted}, but is given {given}", function.name());
        error(if is_plain { message } else { why }).with_label(format!("the signature is `{signature}`"))
    })?;
    let mut names = Vec::new();
    let parameters = function.def.parameters.iter().zip(bound).map(|(parameter, argument)| match argument {
        Argument::Given(shape) => {
            names.push(parameter.name.to_string());
            Parameter::Passed(shape)
        }
        Argument::Rest(shapes) => {
            names.extend((0..shapes.len()).map(|position| format!("{}[{position}]", parameter.name)));
            Parameter::Passed(Shape::Group(value::GroupKind::Tuple(None), shapes))
        }
        Argument::Default => Parameter::Default,
    });
    let parameters = parameters.collect();
    Ok((names, parameters))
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
    /// The functions whose calls led to the one being compiled.
    callers: Vec<Arc<Function>>,
    steps: usize,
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
    parameters: Vec<ir::Value<'m>>,
    /// Where ops go, and the source that they come from.
    block: Block<'m>,
    here: Range,
    variables: Variables<'m>,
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
            locals: &def.locals() - &walk::outer_names(&def.body),
            liveness: Liveness::of(def),
            parameters: block.arguments(),
            block,
            here: def.name_range,
            variables: Variables::new(),
            loops: Vec::new(),
            depth: 0,
            deferred: None,
        };
        let mut leaves = block.arguments().into_iter().map(Leaf::Ir);
        for (declared, parameter) in def.parameters.iter().zip(parameters) {
            let value = match parameter {
                Parameter::Passed(shape) => shape.assemble(&mut leaves),
                Parameter::Default => {
                    emitter.at(declared.range, |emitter| emitter.default(function, &declared.name))?
                }
            };
            emitter.variables.insert(declared.name.clone(), value);
        }
        Ok(emitter)
    }

    /// Compiles the body, and gives the value that it returns.
    fn body(&mut self) -> Result<Value<'m>, Diagnostic> {
        let def = self.function.def.clone();
        let flow = self.statements(&def.body, Tail::Return);
        match (self.deferred.take(), flow) {
            (_, Err(Failure::Error(diagnostic))) | (Some(diagnostic), _) | (_, Err(Failure::Unset(diagnostic))) => {
                Err(diagnostic)
            }
            (None, Ok(flow)) => Ok(flow.result(Exit::Return).unwrap_or(Value::NONE)),
        }
    }

    fn is_kernel(&self) -> bool {
        self.unit.callers.is_empty()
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

    fn unsupported(&self, what: impl std::fmt::Display) -> Diagnostic {
        self.error(format!("{what} is not supported yet"))
    }

    fn step(&mut self) -> Result<(), Diagnostic> {
        self.unit.steps += 1;
        if self.unit.steps > MAX_STEPS {
            let help = "nest fewer loops over tuples, and give each accumulator its final type before its loop";
            return Err(self.error("this kernel is too large to compile").with_help(help));
        }
        Ok(())
    }

    /// `None` in place of a [`Failure::Unset`] within a loop, whose next attempt may know the variable.
    fn defer<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(Failure::Unset(diagnostic)) if !self.loops.is_empty() => {
                self.deferred.get_or_insert(diagnostic);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Zero, or for an array any of its type: what an unset variable holds, and what stands in for a value unused.
    fn filler(&self, ty: Type) -> Result<Leaf<'m>, Diagnostic> {
        match ty.scalar() {
            Some(ty) if ty.is_complex() => Ok(Leaf::Ir(self.b().float(ty, 0.0))),
            Some(ty) => Ok(Leaf::Known(ty, if ty.is_float() { Const::Float(0.0) } else { Const::Int(0) })),
            None => (self.parameters.iter().find(|parameter| parameter.ty() == ty).map(|array| Leaf::Ir(*array)))
                .ok_or_else(|| self.unsupported("an array that is assigned on only some paths")),
        }
    }

    fn zero(&self, shape: &Shape) -> Result<Value<'m>, Diagnostic> {
        let leaves = shape.types().into_iter().map(|ty| self.filler(ty)).collect::<Result<Vec<_>, _>>()?;
        Ok(shape.assemble(&mut leaves.into_iter()))
    }

    /// `value` as a `shape` of the same structure.
    fn convert(&self, value: &Value<'m>, shape: &Shape) -> Value<'m> {
        match (value, shape) {
            (Value::Number(number), Shape::Number(ty)) => self.cast(*number, *ty).into(),
            (Value::Group(_, items), Shape::Group(kind, shapes)) => {
                let items = items.iter().zip(shapes).map(|(item, shape)| self.convert(item, shape));
                Value::Group(kind.clone(), items.collect())
            }
            _ => value.clone(),
        }
    }

    fn emit_all(&self, leaves: impl IntoIterator<Item = Leaf<'m>>) -> Vec<ir::Value<'m>> {
        let b = self.b();
        leaves.into_iter().map(|leaf| leaf.emit(b)).collect()
    }
}
