//! Follows the text of a NumPy function, and traces what it computes.

use std::collections::BTreeMap;
use std::sync::Arc;

use kdrv_dialects::{Diagnostic, Module, Op, Scalar, Span, Type};
use kdrv_runtime::ArgType;

use super::expressions::apply;
use crate::arguments::{self, Argument};
use crate::numpy::{self, Item, Trace, Weak};
use crate::object::{Namespace, Object};
use crate::syntax::{
    BinOp, CompareOp, Expr, ExprKind, LogicalOp, Name, Range, Relation, Stmt, StmtKind, UnOp, with_stack,
};
use crate::{Function, library};

/// These bound the work on a function that recurses or loops.
const MAX_CALL_DEPTH: usize = 64;
const MAX_STEPS: usize = 200_000;
const ITEMS_IN_STEP: usize = 16;

type Result<T = Known> = std::result::Result<T, Diagnostic>;

#[derive(Clone)]
enum Known {
    Item(Item),
    /// A module or a function, by its usual path.
    Library(Name),
    Function(Arc<Function>),
    /// A method, and what it was taken from.
    Method(Item, Name),
}

struct Follower {
    trace: Trace,
    globals: Option<Arc<dyn Namespace>>,
    /// The calls in progress, the innermost last.
    frames: Vec<(Arc<Function>, BTreeMap<Name, Known>)>,
    parameters: Vec<Item>,
    steps: usize,
}

/// Appends the `array.func` of a function whose first parameters have these types. A scalar of one of Python's own
/// types is weak.
pub fn emit_fused<'m>(
    module: &'m Module,
    function: &Arc<Function>,
    types: &[Type],
    symbol: &str,
    name: &str,
) -> Result<Op<'m>> {
    let (mut trace, names, span) = (Trace::default(), function.parameter_names(), function.span());
    let parameter = |(position, &ty): (usize, &Type)| {
        let item =
            trace.parameter(&names.get(position).cloned().unwrap_or_else(|| format!("argument {}", position + 1)), ty);
        if matches!(ty, Type::Scalar(Scalar::I64 | Scalar::F64 | Scalar::C128)) { item.weakened() } else { item }
    };
    let parameters: Vec<_> = types.iter().enumerate().map(parameter).collect();
    let given = parameters.iter().cloned().map(Known::Item).collect();
    let mut follower = Follower { trace, globals: function.globals.clone(), frames: Vec::new(), parameters, steps: 0 };
    let results = match follower.enter(function, given, Vec::new(), &span)? {
        Known::Item(Item::Tuple(items)) => items,
        Known::Item(Item::None) | Known::Library(_) | Known::Function(_) | Known::Method(..) => {
            return Err(Diagnostic::new(format!("`{name}` must return an array, or a tuple of them")).at(span));
        }
        Known::Item(item) => vec![item],
    };
    Ok(follower.trace.finish(module, symbol, name, &results, &span)?)
}

impl Follower {
    fn span(&self, range: Range) -> Span {
        self.frames.last().map(|(function, _)| function.source.span(range)).unwrap_or_default()
    }

    fn refuse(&self, range: Range, what: &str) -> Diagnostic {
        Diagnostic::new(format!("{what} is not supported in a fused function that is read from a file"))
            .at(self.span(range))
            .with_help("`kdrv.fuse` in Python runs the function, and so takes more of the language")
    }

    fn enter(
        &mut self,
        function: &Arc<Function>,
        values: Vec<Known>,
        keywords: Vec<(Name, Known)>,
        call: &Span,
    ) -> Result {
        let failure = |message: String| Diagnostic::new(message).at(call.clone());
        if self.frames.len() == MAX_CALL_DEPTH {
            return Err(failure(format!("calls are nested more than {MAX_CALL_DEPTH} deep")));
        }
        let bound = arguments::bind(&function.def, values, keywords).map_err(failure)?;
        self.frames.push((function.clone(), BTreeMap::new()));
        for (parameter, argument) in function.def.parameters.iter().zip(bound) {
            let value = match argument {
                Argument::Given(value) => value,
                Argument::Rest(values) => Known::Item(Item::Tuple(self.as_items(values, parameter.range)?)),
                Argument::Default => self.known(&function.defaults[&parameter.name], parameter.range)?,
            };
            self.bind(&parameter.name, value);
        }
        let result = self.block(&function.def.body)?;
        self.frames.pop();
        Ok(result.unwrap_or(Known::Item(Item::None)))
    }

    fn bind(&mut self, name: &Name, value: Known) {
        self.frames.last_mut().map(|(_, variables)| variables.insert(name.clone(), value));
    }

    /// Gives the value of the `return` that ends the block, if one does.
    fn block(&mut self, block: &[Stmt]) -> Result<Option<Known>> {
        block.iter().find_map(|stmt| with_stack(|| self.statement(stmt)).transpose()).transpose()
    }

    fn statement(&mut self, stmt: &Stmt) -> Result<Option<Known>> {
        match &stmt.kind {
            StmtKind::Pass | StmtKind::Expr(Expr { kind: ExprKind::Constant(_), .. }) => {}
            StmtKind::Assign { targets, value } => {
                let value = self.evaluate(value)?;
                targets.iter().try_for_each(|target| self.assign(target, value.clone()))?;
            }
            StmtKind::AugAssign { target, op, value } => {
                let (old, span) = (self.item(target)?, self.span(stmt.range));
                let operands = [old.clone(), self.item(value)?];
                let mut new = self.trace.operator(binary_ufunc(*op), &operands, &span)?;
                if let Item::Array(array) = &old
                    && array.rank() > 0
                {
                    self.require_sole_name(array, stmt.range)?;
                    new = self.trace.update(&old, &new, &span)?;
                }
                self.assign(target, Known::Item(new))?;
            }
            StmtKind::If { test, body, orelse } => {
                let holds = self.truth(test)?;
                return self.block(if holds { body } else { orelse });
            }
            StmtKind::For { target, iter, body, orelse } => {
                let Item::Tuple(items) = self.item(iter)? else {
                    return Err(self.refuse(iter.range, "a loop over this"));
                };
                for item in items {
                    self.assign(target, Known::Item(item))?;
                    if let Some(result) = self.block(body)? {
                        return Ok(Some(result));
                    }
                }
                return self.block(orelse);
            }
            StmtKind::Return(value) => {
                return value.as_ref().map_or(Ok(Known::Item(Item::None)), |value| self.evaluate(value)).map(Some);
            }
            _ => return Err(self.refuse(stmt.range, "this statement")),
        }
        Ok(None)
    }

    /// NumPy would change the array under its other names too.
    fn require_sole_name(&self, array: &numpy::Array, range: Range) -> Result<()> {
        fn holders(item: &Item, array: &numpy::Array) -> usize {
            match item {
                Item::Array(other) => other.shares(array).into(),
                Item::Tuple(items) => items.iter().map(|item| holders(item, array)).sum(),
                _ => 0,
            }
        }
        let variables = self.frames.iter().flat_map(|(_, variables)| variables.values());
        let items = variables.filter_map(|known| if let Known::Item(item) = known { Some(item) } else { None });
        let count: usize = items.chain(&self.parameters).map(|item| holders(item, array)).sum();
        if count > 1 {
            Err(self.refuse(range, "changing an argument, or an array that has another name,"))
        } else {
            Ok(())
        }
    }

    fn assign(&mut self, target: &Expr, value: Known) -> Result<()> {
        match (&target.kind, value) {
            (ExprKind::Name(name), value) => self.bind(name, value),
            (ExprKind::Tuple(targets) | ExprKind::List(targets), Known::Item(Item::Tuple(items)))
                if !targets.iter().any(|target| matches!(target.kind, ExprKind::Starred(_))) =>
            {
                if targets.len() != items.len() {
                    let message = format!("this cannot unpack a tuple of {} into {}", items.len(), targets.len());
                    return Err(Diagnostic::new(message).at(self.span(target.range)));
                }
                for (target, item) in targets.iter().zip(items) {
                    with_stack(|| self.assign(target, Known::Item(item)))?;
                }
            }
            _ => return Err(self.refuse(target.range, "this assignment")),
        }
        Ok(())
    }

    fn truth(&mut self, test: &Expr) -> Result<bool> {
        match self.item(test)? {
            Item::Bool(holds) => Ok(holds),
            Item::None => Ok(false),
            Item::Weak(Weak::Int(whole)) => Ok(whole != 0),
            _ => Err(Diagnostic::new("this condition is not a constant")
                .at(self.span(test.range))
                .with_help("use `np.where`")),
        }
    }

    fn item(&mut self, expr: &Expr) -> Result<Item> {
        let known = self.evaluate(expr)?;
        Ok(self.as_items(vec![known], expr.range)?.remove(0))
    }

    fn items<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Item>> {
        exprs.into_iter().map(|expr| self.item(expr)).collect()
    }

    fn as_items(&self, values: Vec<Known>, range: Range) -> Result<Vec<Item>> {
        let item = |known| match known {
            Known::Item(item) => Ok(item),
            Known::Library(path) if let Some(ty) = library::python_type(&path) => Ok(Item::Dtype(ty)),
            _ => Err(self.refuse(range, "a function or a module as a value")),
        };
        values.into_iter().map(item).collect()
    }

    fn evaluate(&mut self, expr: &Expr) -> Result {
        self.spend(1, expr.range)?;
        let value = with_stack(|| self.expression(expr))?;
        // Each use copies a tuple, and `t = (t, t)` doubles one.
        if let Known::Item(Item::Tuple(items)) = &value {
            self.spend(count_within(items) / ITEMS_IN_STEP, expr.range)?;
        }
        Ok(value)
    }

    fn spend(&mut self, steps: usize, range: Range) -> Result<()> {
        self.steps += steps;
        if self.steps > MAX_STEPS {
            let error = Diagnostic::new(format!("a fused function may take {MAX_STEPS} steps"));
            return Err(error.at(self.span(range)));
        }
        Ok(())
    }

    fn expression(&mut self, expr: &Expr) -> Result {
        let span = self.span(expr.range);
        let (ufunc, operands) = match &expr.kind {
            ExprKind::Constant(object) => return self.known(object, expr.range),
            ExprKind::Name(name) => return self.lookup(name, expr.range),
            ExprKind::Attribute(parent, name)
                if let Some(member) = self.module(parent).and_then(|it| it.lookup(name)) =>
            {
                return self.known(&member, expr.range);
            }
            ExprKind::Attribute(parent, name) => {
                return match self.evaluate(parent)? {
                    Known::Library(path) => self.known(&library::member(&path, name), expr.range),
                    Known::Item(item) if numpy::is_attribute(name) => {
                        Ok(Known::Item(self.trace.call(name, &[item], &[], &span)?))
                    }
                    Known::Item(item) if numpy::is_method(name) => Ok(Known::Method(item, name.clone())),
                    _ => Err(Diagnostic::new(format!("`.{name}` is not supported in a fused function")).at(span)),
                };
            }
            ExprKind::Subscript(base, key) => {
                let operands = self.items([&**base, &**key])?;
                return Ok(Known::Item(self.trace.call("getitem", &operands, &[], &span)?));
            }
            ExprKind::Slice([None, None, None]) => return Ok(Known::Item(Item::Colon)),
            ExprKind::Tuple(items) | ExprKind::List(items) => return Ok(Known::Item(Item::Tuple(self.items(items)?))),
            ExprKind::Unary(UnOp::Not, operand) => return Ok(Known::Item(Item::Bool(!self.truth(operand)?))),
            ExprKind::Logical(op, operands) if let Some((last, others)) = operands.split_last() => {
                for operand in others {
                    if self.truth(operand)? == (*op == LogicalOp::Or) {
                        return self.evaluate(operand);
                    }
                }
                return self.evaluate(last);
            }
            ExprKind::Conditional { test, then, orelse } => {
                let chosen = if self.truth(test)? { then } else { orelse };
                return self.evaluate(chosen);
            }
            ExprKind::Call { callee, arguments, keywords } => {
                return self.call(expr.range, callee, arguments, keywords);
            }
            ExprKind::Unary(UnOp::Minus, operand) => ("negative", self.items([&**operand])?),
            ExprKind::Unary(UnOp::Plus, operand) => ("positive", self.items([&**operand])?),
            ExprKind::Unary(UnOp::Invert, operand) => ("invert", self.items([&**operand])?),

            ExprKind::Binary(op, left, right) => (binary_ufunc(*op), self.items([&**left, &**right])?),
            ExprKind::Compare(left, links) => match (&links[..], self.items([&**left, &links[0].1])?) {
                ([(CompareOp::Is { negated }, _)], operands) if matches!(operands[1], Item::None) => {
                    return Ok(Known::Item(Item::Bool(matches!(operands[0], Item::None) != *negated)));
                }
                ([(CompareOp::Relation(relation), _)], operands) => (relation_ufunc(*relation), operands),
                _ => return Err(self.refuse(expr.range, "this comparison")),
            },
            ExprKind::Slice(_) => return Err(self.refuse(expr.range, "a slice other than `:`")),
            ExprKind::Other(what, _) => return Err(self.refuse(expr.range, what)),
            _ => return Err(self.refuse(expr.range, "this expression")),
        };
        Ok(Known::Item(self.trace.operator(ufunc, &operands, &span)?))
    }

    fn lookup(&mut self, name: &Name, range: Range) -> Result {
        let Some((function, variables)) = self.frames.last() else { return Err(self.refuse(range, "this name")) };
        if let Some(known) = variables.get(name) {
            return Ok(known.clone());
        }
        match self.global(function, name) {
            Some(object) => self.known(&object, range),
            None => Err(Diagnostic::new(format!("name `{name}` is not defined")).at(self.span(range))),
        }
    }

    fn global(&self, function: &Function, name: &str) -> Option<Object> {
        let globals = function.globals.as_ref().or(self.globals.as_ref())?;
        function.captured.get(name).cloned().or_else(|| globals.lookup(name)).map(|object| object.with_globals(globals))
    }

    /// The module that a name or a chain of attributes leads to, if it does.
    fn module(&self, expr: &Expr) -> Option<Arc<dyn Namespace>> {
        let (function, variables) = self.frames.last()?;
        let object = match &expr.kind {
            ExprKind::Name(name) if !variables.contains_key(name) => self.global(function, name)?,
            ExprKind::Attribute(parent, name) => with_stack(|| self.module(parent))?.lookup(name)?,
            _ => return None,
        };
        if let Object::Module(module) = object { Some(module) } else { None }
    }

    fn known(&mut self, object: &Object, range: Range) -> Result {
        Ok(Known::Item(match object {
            Object::Function(function) => return Ok(Known::Function(function.clone())),
            Object::Library(path) => match path.strip_prefix("numpy.").and_then(numpy::constant) {
                Some(item) => item,
                None => return Ok(Known::Library(path.clone())),
            },
            Object::None => Item::None,
            Object::Ellipsis => Item::Ellipsis,
            Object::Bool(holds) => Item::Bool(*holds),
            Object::Int(whole) => Item::Weak(Weak::Int(*whole)),
            Object::Float(real) => Item::Weak(Weak::Float(*real)),
            Object::Complex(real, imag) => Item::Weak(Weak::Complex(*real, *imag)),
            Object::Str(text) => Item::Text(text.to_string()),
            Object::Type(ArgType::Scalar(ty)) => Item::Dtype(*ty),
            Object::Typed(ty, number) => {
                let (number, span) = (self.known(number, range)?, self.span(range));
                self.trace.call(ty.name(), &self.as_items(vec![number], range)?, &[], &span)?
            }
            Object::Tuple(objects) | Object::Collection(objects) => {
                let values = objects.iter().map(|object| self.known(object, range)).collect::<Result<_>>()?;
                Item::Tuple(self.as_items(values, range)?)
            }
            _ => {
                let error = Diagnostic::new(format!("this is {}", object.describe())).at(self.span(range));
                return Err(match (object, self.frames.last()) {
                    (Object::Unknown(_), Some((function, _))) => {
                        error.with_help(format!("give its value with `-D {}=VALUE`", function.source.snippet(range)))
                    }
                    _ => error,
                });
            }
        }))
    }

    fn call(&mut self, range: Range, callee: &Expr, arguments: &[Expr], keywords: &[(Name, Expr)]) -> Result {
        let (callee, span) = (self.evaluate(callee)?, self.span(range));
        if let Known::Function(function) = &callee {
            let values = arguments.iter().map(|argument| self.evaluate(argument)).collect::<Result<_>>()?;
            let named = keywords
                .iter()
                .map(|(name, value)| Ok((name.clone(), self.evaluate(value)?)))
                .collect::<Result<_>>()?;
            return self.enter(function, values, named, &span);
        }
        let mut items = self.items(arguments)?;
        let named = keywords
            .iter()
            .map(|(name, value)| Ok((name.to_string(), self.item(value)?)))
            .collect::<Result<Vec<_>>>()?;
        let name = match &callee {
            Known::Method(array, name) => {
                items.insert(0, array.clone());
                name
            }
            Known::Item(Item::Dtype(ty)) => ty.name(),
            Known::Library(path) if let Some(name) = path.strip_prefix("numpy.").or(path.strip_prefix("scipy.")) => {
                name
            }
            Known::Library(path) if named.is_empty() => return self.builtin(path, &items, range),
            _ => return Err(self.refuse(range, "this call")),
        };
        Ok(Known::Item(self.trace.call(name, &items, &named, &span)?))
    }

    /// A builtin, or a function of `math`.
    fn builtin(&mut self, path: &str, items: &[Item], range: Range) -> Result {
        let constant = |item: &Item| match *item {
            Item::Weak(Weak::Int(whole)) => Some(Object::Int(whole)),
            Item::Weak(Weak::Float(real)) => Some(Object::Float(real)),
            _ => None,
        };
        let (constants, span) = (items.iter().map(constant).collect::<Option<Vec<_>>>(), self.span(range));
        let counted = |start: i128, stop: i128| {
            let numbers = (start..stop).take(MAX_STEPS + 1).map(|whole| Item::Weak(Weak::Int(whole)));
            Some(Item::Tuple(numbers.collect())).filter(|_| stop.saturating_sub(start) <= MAX_STEPS as i128)
        };
        let item = match (path, constants.as_deref()) {
            ("builtins.abs", _) => Some(self.trace.operator("absolute", items, &span)?),
            ("builtins.len", _) => Some(self.trace.call("len", items, &[], &span)?),
            ("builtins.range", Some(&[Object::Int(stop)])) => counted(0, stop),
            ("builtins.range", Some(&[Object::Int(start), Object::Int(stop)])) => counted(start, stop),
            (_, Some(constants)) if let Some(object) = apply(path, constants) => return self.known(&object, range),
            _ => None,
        };
        let name = path.strip_prefix("builtins.").unwrap_or(path);
        item.map(Known::Item).ok_or_else(|| self.refuse(range, &format!("`{name}` of these arguments")))
    }
}

fn binary_ufunc(op: BinOp) -> &'static str {
    match op {
        BinOp::Add => "add",
        BinOp::Sub => "subtract",
        BinOp::Mul => "multiply",
        BinOp::Div => "divide",
        BinOp::FloorDiv => "floor_divide",
        BinOp::Mod => "remainder",
        BinOp::Pow => "power",
        BinOp::Shl => "left_shift",
        BinOp::Shr => "right_shift",
        BinOp::And => "bitwise_and",
        BinOp::Or => "bitwise_or",
        BinOp::Xor => "bitwise_xor",
    }
}

fn relation_ufunc(relation: Relation) -> &'static str {
    match relation {
        Relation::Eq => "equal",
        Relation::Ne => "not_equal",
        Relation::Lt => "less",
        Relation::Le => "less_equal",
        Relation::Gt => "greater",
        Relation::Ge => "greater_equal",
    }
}

fn count_within(items: &[Item]) -> usize {
    let nested = |item: &Item| if let Item::Tuple(inner) = item { with_stack(|| count_within(inner)) } else { 0 };
    items.len() + items.iter().map(nested).sum::<usize>()
}
