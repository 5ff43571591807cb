//! Finds the kernels of a file, and the values of its globals, without running it.
//!
//! The top-level statements are followed in order, as an import would run them. Whatever cannot be worked out becomes
//! [`Object::Unusable`], which is an error only if a kernel uses it.

mod decorators;
mod definitions;
mod expressions;
mod fused;
mod neighbours;

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use kdrv_dialects::{Diagnostic, KernelOptions};
use kdrv_runtime::Signature;

use self::definitions::Definitions;
pub use self::fused::emit_fused;
use self::neighbours::Surroundings;
use crate::object::{Namespace, Object, Prototype};
use crate::source::Source;
use crate::syntax::{Expr, ExprKind, FunctionDef, Import, Name, Range, Stmt, StmtKind, walk, with_stack};
use crate::{Function, host, library};

/// Ends the description of a value that `-D` could give.
pub(crate) const NOT_RUN: &str = "kdrv reads a file without running it";

/// A function of a file that `cuda.jit` makes a kernel of, or another decorator a function of arrays.
#[non_exhaustive]
pub struct Kernel {
    /// The global that holds it.
    pub name: String,
    /// Its code and its globals.
    pub function: Arc<Function>,
    /// What its decorator says, or why that cannot be read.
    pub declared: Result<Declared, Diagnostic>,
}

/// What a decorator makes of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Kernel,
    Fused,
    /// With the signatures of its body.
    Ufunc(Vec<Prototype>),
    /// With those, and its layout, such as `(n)->()`.
    Gufunc(Vec<Prototype>, String),
    Reduction,
}

/// The arguments of the decorator.
#[derive(Clone)]
#[non_exhaustive]
pub struct Declared {
    /// Which decorator it is.
    pub kind: Kind,
    /// Those of a kernel. Empty if the types are left to the launch.
    pub signatures: Vec<Signature>,
    /// Its keywords.
    pub options: KernelOptions,
    /// The files that `link=` names.
    pub link: Vec<String>,
}

/// The kernels of a Python file, in the order of their definitions.
pub fn read_kernels(file_name: &str, text: &str) -> Result<Vec<Kernel>, Diagnostic> {
    read_functions(file_name, text, Reading::default())
}

/// How to read a file.
#[derive(Clone, Copy, Default)]
pub struct Reading<'a> {
    /// If this global holds a function with no decorator, that is taken as fused.
    pub fused: Option<&'a str>,
    /// The folder that holds the file, where its imports are looked for.
    pub folder: Option<&'a Path>,
    /// Globals, or their attributes, each with the Python expression that is its value.
    pub definitions: &'a [(String, String)],
}

/// As [`read_kernels`].
pub fn read_functions(file_name: &str, text: &str, reading: Reading<'_>) -> Result<Vec<Kernel>, Diagnostic> {
    let source = Source::parse(file_name, text)?;
    let surroundings = Rc::new(Surroundings::new(reading.folder, Definitions::evaluate(reading.definitions)?));
    let mut reader = Reader::new(source.clone(), surroundings.clone(), None);
    for name in surroundings.definitions.globals() {
        reader.bind(&name.into(), Object::unusable(format!("not defined, and {NOT_RUN}")));
    }
    reader.block(&source.body);
    if let Some(name) = surroundings.definitions.globals().find(|name| !surroundings.mentions(&source, name)) {
        return Err(Diagnostic::new(format!("`-D` gives a value for `{name}`, which `{file_name}` never mentions")));
    }
    if let Some(Object::Function(function)) = reading.fused.and_then(|name| reader.lookup(name))
        && function.def.decorators.is_empty()
        && !reader.decorated.iter().any(|other| Arc::ptr_eq(other, &function))
    {
        let declared =
            Declared { kind: Kind::Fused, signatures: Vec::new(), options: KernelOptions::default(), link: Vec::new() };
        reader.jitted.push(Jitted { function, declared: Ok(declared), time: reader.time });
    }
    let Reader { history, jitted, time: end, .. } = reader;
    let history = Arc::new(history);
    let kernels = jitted.into_iter().filter_map(|Jitted { function, declared, time }| {
        let holders = history.0.iter().filter_map(|(name, values)| match values.last()? {
            (time, Object::Function(held)) if Arc::ptr_eq(held, &function) => Some((time, name)),
            _ => None,
        });
        let name = holders.min()?.1.to_string();
        let is_eager = declared.as_ref().is_ok_and(|declared| {
            !declared.signatures.is_empty() || matches!(declared.kind, Kind::Ufunc(_) | Kind::Gufunc(..))
        });
        let globals = Globals { history: history.clone(), time: if is_eager { time } else { end } };
        let globals = function.globals.clone().unwrap_or(Arc::new(globals));
        let function = Arc::new(Function { globals: Some(globals), ..Function::clone(&function) });
        Some(Kernel { name, function, declared })
    });
    Ok(kernels.collect())
}

/// Every value that each global has had, and when it got it.
#[derive(Default)]
struct History(BTreeMap<Name, Vec<(usize, Object)>>);

impl History {
    fn lookup(&self, name: &str, time: usize) -> Option<Object> {
        self.own(name, time).or_else(|| library::builtin(name))
    }

    fn own(&self, name: &str, time: usize) -> Option<Object> {
        let values = self.0.get(name)?;
        values[..values.partition_point(|(since, _)| *since <= time)].last().map(|(_, value)| value.clone())
    }
}

/// The globals at one moment. A kernel with a signature sees those of its decoration, and any other the last.
struct Globals {
    history: Arc<History>,
    time: usize,
}

impl Namespace for Globals {
    fn lookup(&self, name: &str) -> Option<Object> {
        let too_late = "assigned only after the kernel's decorator, whose signature freezes the globals";
        let later = || self.history.0.contains_key(name).then(|| Object::unusable(too_late));
        self.history.lookup(name, self.time).or_else(later)
    }

    fn names(&self) -> Vec<String> {
        self.history.0.keys().map(|name| name.to_string()).collect()
    }
}

struct Jitted {
    function: Arc<Function>,
    declared: Result<Declared, Diagnostic>,
    time: usize,
}

/// A call of a function that makes kernels or constants.
struct Frame {
    def: Arc<FunctionDef>,
    /// Those of its own module, if that is another.
    globals: Option<Arc<dyn Namespace>>,
    variables: BTreeMap<Name, Object>,
}

struct Reader {
    /// That of the code that is being followed.
    source: Arc<Source>,
    surroundings: Rc<Surroundings>,
    /// The name of the module, unless this is the file that was asked for.
    module: Option<String>,
    history: History,
    /// Counts assignments and definitions.
    time: usize,
    /// The names that some function declares `global` or `nonlocal` and assigns to.
    volatile: walk::Names,
    frames: Vec<Frame>,
    calls: usize,
    jitted: Vec<Jitted>,
    /// What the decorators have given.
    decorated: Vec<Arc<Function>>,
}

impl Reader {
    fn new(source: Arc<Source>, surroundings: Rc<Surroundings>, module: Option<String>) -> Self {
        surroundings.note_changed_attributes(&source);
        let mut volatile = walk::Names::new();
        for def in walk::functions(&source.body) {
            volatile.extend(def.outer_writes());
        }
        let history = History::default();
        let (frames, jitted, decorated) = Default::default();
        let mut reader =
            Self { source, surroundings, module, history, time: 0, volatile, frames, calls: 0, jitted, decorated };
        reader.bind(&"__name__".into(), Object::Str("kernels".into()));
        reader
    }

    /// The value of something that only running the file could tell.
    fn unknown(&self, range: Range) -> Object {
        let line = self.source.span(range).line;
        Object::unusable(format!("known only by running line {line}, and {NOT_RUN}"))
    }

    fn lookup(&self, name: &str) -> Option<Object> {
        let local = self.frames.last().and_then(|frame| frame.variables.get(name));
        local.cloned().or_else(|| self.global(name, self.foreign_globals()))
    }

    fn global(&self, name: &str, foreign: Option<Arc<dyn Namespace>>) -> Option<Object> {
        let Some(globals) = foreign else { return self.history.lookup(name, self.time) };
        globals.lookup(name).map(|object| object.with_globals(&globals))
    }

    /// The globals of the code that is being followed, if it is another module's.
    fn foreign_globals(&self) -> Option<Arc<dyn Namespace>> {
        self.frames.last()?.globals.clone()
    }

    fn bind(&mut self, name: &Name, mut value: Object) {
        if self.volatile.contains(name) {
            value = Object::unusable(format!("changed by a function, and {NOT_RUN}"));
        }
        if self.frames.is_empty() {
            value = self.surroundings.definitions.apply_in(self.module.as_deref(), name, value);
        }
        self.time += 1;
        match self.frames.last_mut() {
            Some(frame) => drop(frame.variables.insert(name.clone(), value)),
            None => self.history.0.entry(name.clone()).or_default().push((self.time, value)),
        }
    }

    fn forget(&mut self, names: walk::Names, range: Range) {
        for name in names {
            self.bind(&name, self.unknown(range));
        }
    }

    /// Follows a block, and gives the value of the `return` that ends it, if one does.
    fn block(&mut self, block: &[Stmt]) -> Option<Object> {
        block.iter().find_map(|stmt| with_stack(|| self.statement(stmt)))
    }

    fn statement(&mut self, stmt: &Stmt) -> Option<Object> {
        let mut inline = walk::Names::new();
        stmt.operands().iter().for_each(|operand| operand.inline_bindings(&mut inline));
        self.forget(inline, stmt.range);
        match &stmt.kind {
            StmtKind::Import(imports) => imports.iter().for_each(|import| self.import(import, stmt.range)),
            StmtKind::Assign { targets, value } => {
                let value = self.evaluate(value);
                targets.iter().for_each(|target| self.assign(target, value.clone()));
            }
            StmtKind::AugAssign { target, op, value } => {
                let result = host::binary(*op, &self.evaluate(target), &self.evaluate(value));
                self.assign(target, result.unwrap_or_else(|| self.unknown(stmt.range)));
            }
            StmtKind::Def(def) => {
                let function = self.define(def);
                self.bind(&def.name, function);
            }
            StmtKind::If { test, body, orelse } => {
                return match host::truth(&self.evaluate(test)) {
                    Some(holds) => self.block(if holds { body } else { orelse }),
                    None => self.skip(stmt),
                };
            }
            StmtKind::Try { body, finally, .. } if body.iter().all(|stmt| self.cannot_fail(stmt)) => {
                self.block(body);
                return self.block(finally);
            }
            StmtKind::Return(value) => return Some(value.as_ref().map_or(Object::None, |value| self.evaluate(value))),
            _ => return self.skip(stmt),
        }
        None
    }

    /// Passes over a statement, and forgets whatever it may have changed.
    fn skip(&mut self, stmt: &Stmt) -> Option<Object> {
        let block = std::slice::from_ref(stmt);
        self.forget_collections(walk::mentioned_names(block), stmt.range);
        self.forget(walk::bound_names(block), stmt.range);
        let may_return = walk::statements(block).any(|inner| matches!(inner.kind, StmtKind::Return(_)));
        may_return.then(|| self.unknown(stmt.range))
    }

    fn forget_collections(&mut self, mut names: walk::Names, range: Range) {
        names.retain(|name| matches!(self.lookup(name), Some(Object::Collection(_))));
        self.forget(names, range);
    }

    fn find(&self, path: &str) -> Option<Object> {
        library::import(path).or_else(|| with_stack(|| self.surroundings.import(self.source.name(), path)))
    }

    /// Whether a statement in a `try` is an import of what is known to be there, so that no handler matters.
    fn cannot_fail(&self, stmt: &Stmt) -> bool {
        match &stmt.kind {
            StmtKind::Import(imports) => imports.iter().all(|import| {
                library::import(&import.path).is_some()
                    || self.find(&import.path).is_some_and(|found| !matches!(found, Object::Unusable(_)))
            }),
            StmtKind::Assign { value, .. } => matches!(value.kind, ExprKind::Constant(_)),
            _ => false,
        }
    }

    fn import(&mut self, Import { name, path, submodule }: &Import, range: Range) {
        submodule.as_ref().inspect(|path| drop(self.find(path)));
        match (&**name, self.find(path)) {
            ("*", Some(Object::Module(module))) => {
                let names = match module.lookup("__all__") {
                    Some(Object::Tuple(all) | Object::Collection(all)) => all
                        .iter()
                        .filter_map(|name| if let Object::Str(name) = name { Some(name.to_string()) } else { None })
                        .collect(),
                    _ => module.names().into_iter().filter(|name| !name.starts_with('_')).collect::<Vec<_>>(),
                };
                for name in names {
                    let value = module.lookup(&name).unwrap_or_else(|| self.unknown(range));
                    self.bind(&name.into(), value);
                }
            }
            ("*", Some(Object::Library(module))) => {
                for name in library::exports(&module) {
                    self.bind(&name.into(), library::member(&module, name));
                }
            }
            ("*", _) => {
                let mut names: walk::Names = self.history.0.keys().cloned().collect();
                names.retain(|name| !matches!(self.lookup(name), Some(Object::Library(_) | Object::Type(_))));
                self.forget(names, range);
            }
            (_, Some(object)) => self.bind(name, object),
            (_, None) => self.bind(
                name,
                Object::unusable(format!("imported as `{path}`, which is not beside the file, and {NOT_RUN}")),
            ),
        }
    }

    fn assign(&mut self, target: &Expr, value: Object) {
        let is_plain = |targets: &[Expr]| !targets.iter().any(|target| matches!(target.kind, ExprKind::Starred(_)));
        match (&target.kind, value) {
            (ExprKind::Name(name), value) => self.bind(name, value),
            (ExprKind::Tuple(targets) | ExprKind::List(targets), Object::Tuple(items))
                if targets.len() == items.len() && is_plain(targets) =>
            {
                for (target, item) in targets.iter().zip(items.iter()) {
                    with_stack(|| self.assign(target, item.clone()));
                }
            }
            _ => {
                for leaf in target.target_leaves() {
                    let mut names = walk::Names::new();
                    leaf.reads(&mut names);
                    match leaf.kind {
                        ExprKind::Name(_) => self.forget(names, target.range),
                        _ => self.forget_collections(names, target.range),
                    }
                }
            }
        }
    }
}
