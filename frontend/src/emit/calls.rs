//! Calls. A device function becomes one `simt.func` for each set of argument types.

use std::collections::BTreeSet;
use std::sync::Arc;

use kdrv_dialects::{Attr, Builder, Diagnostic, Op};
use kdrv_runtime::ArgType;

use super::call::Call;
use super::value::{Leaf, Shape, Value};
use super::{Emitter, Parameter, Result, Unit, remove_unused_values, shape_of};
use crate::arguments::{self, Argument};
use crate::object::{Object, Prototype};
use crate::syntax::{Expr, ExprKind, Name};
use crate::{Function, typing};

const MAX_CALL_DEPTH: usize = 64;

/// A device function that has been compiled.
#[derive(Clone)]
pub struct Instance {
    function: Arc<Function>,
    parameters: Vec<Parameter>,
    symbol: String,
    result: Shape,
}

impl<'m> Unit<'m> {
    /// Removes the functions that only discarded attempts at a loop, or a kernel that failed, would have called.
    pub(super) fn remove_uncalled_functions(&self, kernel: Option<Op<'m>>) {
        let (mut called, mut pending) = (BTreeSet::new(), Vec::from_iter(kernel));
        while let Some(caller) = pending.pop().filter(|_| !self.instances.is_empty()) {
            for call in caller.walk().into_iter().filter(|op| op.name() == "simt.call") {
                if let Some(Attr::Symbol(callee)) = call.attr("callee")
                    && called.insert(callee.clone())
                {
                    pending.extend(self.module.symbol(&callee));
                }
            }
        }
        for instance in self.instances.iter().filter(|instance| !called.contains(&instance.symbol)) {
            self.module.remove_symbol(&instance.symbol);
        }
    }

    fn new_symbol(&self, function: &Function) -> String {
        let name = function.name().trim_matches(['<', '>']);
        let earlier = self.instances.iter().filter(|other| other.function.name().trim_matches(['<', '>']) == name);
        match earlier.count() {
            0 => format!("{}.{name}", self.symbol),
            count => format!("{}.{name}.{count}", self.symbol),
        }
    }
}

impl<'m> Emitter<'_, 'm> {
    pub(super) fn call(&mut self, callee: &Expr, arguments: &[Expr], keywords: &[(Name, Expr)]) -> Result<Value<'m>> {
        let target = self.expression(callee)?;
        let values = self.spread(arguments)?;
        let mut named = Vec::new();
        for (name, value) in keywords {
            named.push((name.clone(), self.expression(value)?));
        }
        if let Value::Static(Object::Function(function)) = &target {
            return Ok(self.call_function(function, values, named)?);
        }
        let source = self.function.source.clone();
        let name = source.snippet(callee.range);
        let is_spread = arguments.iter().any(|argument| matches!(argument.kind, ExprKind::Starred(_)));
        let written = arguments.iter().chain(keywords.iter().map(|keyword| &keyword.1));
        let ranges: Vec<_> = written.filter(|_| !is_spread).map(|argument| argument.range).collect();
        let call = Call { path: "", name, positional: &values, keywords: &named, ranges: &ranges };
        let result = match &target {
            Value::Static(Object::Library(path)) => self.library_call(&Call { path, ..call })?,
            Value::Static(Object::Type(ArgType::Scalar(ty))) => Some(self.cast_call(*ty, &call)?),
            _ => None,
        };
        result.ok_or_else(|| {
            let error = source.error(callee.range, format!("`{name}` cannot be called"));
            error.with_label(format!("this is {}", target.describe())).into()
        })
    }

    fn library_call(&mut self, call: &Call<'_, 'm>) -> Result<Option<Value<'m>>, Diagnostic> {
        if let Some(result) = self.builtin_call(call)? {
            return Ok(Some(result));
        }
        self.cuda_call(call)?.map_or_else(|| self.numeric_call(call), |result| Ok(Some(result)))
    }

    fn call_function(
        &mut self,
        function: &Arc<Function>,
        positional: Vec<Value<'m>>,
        keywords: Vec<(Name, Value<'m>)>,
    ) -> Result<Value<'m>, Diagnostic> {
        let bound = arguments::bind(&function.def, positional, keywords)
            .map_err(|why| self.error(why).with_note("it is defined here", function.span()))?;
        let mut values = Vec::new();
        for argument in bound {
            values.push(match argument {
                Argument::Given(value) => Some(value),
                Argument::Rest(values) => Some(self.checked_tuple(values)?),
                Argument::Default => None,
            });
        }
        let result = self.follow_prototype(function, &mut values)?;
        let shape = |value: &Option<Value>| value.as_ref().map_or(Parameter::Default, |v| Parameter::Passed(v.shape()));
        let instance = self.instance(function, values.iter().map(shape).collect())?;
        let operands = self.emit_all(values.iter().flatten().flat_map(Value::leaves));
        let results = self.b().call(&instance.symbol, &operands, &instance.result.types());
        let value = instance.result.assemble(&mut results.into_iter().map(Leaf::Ir));
        match result {
            Some(ArgType::Scalar(ty)) => self.coerce(&value, ty).map(Value::from).map_err(|error| {
                error.with_note(format!("the signature of `{}` returns {ty}", function.name()), function.span())
            }),
            _ => Ok(value),
        }
    }

    /// Converts the arguments to the declared signature that suits them best, and gives its result type.
    fn follow_prototype(
        &self,
        function: &Function,
        values: &mut [Option<Value<'m>>],
    ) -> Result<Option<ArgType>, Diagnostic> {
        let prototypes = function.prototypes.clone()?;
        if prototypes.is_empty() {
            return Ok(None);
        }
        let mut given = Vec::new();
        for (parameter, value) in function.def.parameters.iter().zip(&*values) {
            given.push(value.clone().map_or_else(|| self.default(function, &parameter.name), Ok)?);
        }
        let conversions = |prototype: &Prototype| {
            let wanted: Vec<_> = prototype.parameters.args.iter().map(shape_of).collect::<Option<_>>()?;
            let mut pairs = Vec::new();
            for (value, wanted) in given.iter().zip(&wanted) {
                match (value.shape(), wanted) {
                    (Shape::Number(from), Shape::Number(to)) => pairs.push((from, *to)),
                    (shape, _) if shape == *wanted => {}
                    _ => return None,
                }
            }
            (wanted.len() == given.len()).then_some((pairs, wanted))
        };
        let fitting: Vec<_> = prototypes.iter().map(conversions).collect();
        let candidates =
            fitting.iter().enumerate().filter_map(|(position, fit)| Some((position, &fit.as_ref()?.0[..])));
        let Some(best) = typing::best_declared(candidates) else {
            let shapes: Vec<_> = given.iter().map(|value| value.shape().to_string()).collect();
            let declared: Vec<_> = prototypes.iter().map(|p| p.parameters.to_string().replace("void", "")).collect();
            let error = self.error(format!("no signature of `{}` takes ({})", function.name(), shapes.join(", ")));
            return Err(error.with_note(format!("it takes {}", declared.join(" or ")), function.span()));
        };
        let wanted = fitting[best].iter().flat_map(|(_, wanted)| wanted);
        for ((slot, value), shape) in values.iter_mut().zip(&given).zip(wanted) {
            *slot = Some(self.convert(value, shape));
        }
        Ok(prototypes[best].result.clone())
    }

    fn instance(&mut self, function: &Arc<Function>, parameters: Vec<Parameter>) -> Result<Instance, Diagnostic> {
        let is_wanted = |known: &&Instance| known.function.is(function) && known.parameters == parameters;
        if let Some(known) = self.unit.instances.iter().find(is_wanted) {
            return Ok(known.clone());
        }
        if self.function.is(function) || self.unit.callers.iter().any(|caller| caller.is(function)) {
            return Err(self.unsupported("recursion").with_help("write it as a loop"));
        }
        if self.unit.callers.len() >= MAX_CALL_DEPTH {
            return Err(self.error(format!("calls nest over {MAX_CALL_DEPTH} deep here")));
        }
        let globals = function.globals.clone().unwrap_or_else(|| self.globals.clone());
        self.unit.callers.push(self.function.clone());
        let compiled = Emitter::new(self.unit, function, globals, &parameters).and_then(|mut callee| {
            let result = callee.body()?;
            Ok((callee.block, callee.emit_all(result.leaves()), result.shape()))
        });
        self.unit.callers.pop();
        let (body, results, result) = compiled.map_err(|error| {
            let note = format!("`{}` is called here, in `{}`", function.name(), self.function.name());
            error.with_note(note, self.function.source.span(self.here))
        })?;
        let (module, symbol) = (self.unit.module, self.unit.new_symbol(function));
        let b = Builder::at_end(module.body(), module.location(&function.span()));
        b.function(&symbol, (body, &results), function.fastmath);
        remove_unused_values(body);
        let instance = Instance { function: function.clone(), parameters, symbol, result };
        self.unit.instances.push(instance.clone());
        Ok(instance)
    }
}
