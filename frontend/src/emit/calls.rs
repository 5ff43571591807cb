//! Calls: of device functions, of foreign ones, and of whatever else can be called.

use std::sync::Arc;

use kdrv_dialects::{Diagnostic, Scalar};
use kdrv_runtime::ArgType;

use super::call::Call;
use super::closures::Closure;
use super::value::{GroupKind, Leaf, Number, Shape, Value};
use super::{Emitter, Result, shape_of};
use crate::arguments::{self, Argument};
use crate::object::{Foreign, Object, Prototype};
use crate::syntax::{Expr, ExprKind, Name};
use crate::{Function, typing};

impl<'m> Emitter<'_, 'm> {
    pub(super) fn call(&mut self, callee: &Expr, arguments: &[Expr], keywords: &[(Name, Expr)]) -> Result<Value<'m>> {
        let target = self.expression(callee)?;
        let target = self.present(&target);
        let values = self.spread(arguments)?;
        let mut named = Vec::new();
        for (name, value) in keywords {
            named.push((name.clone(), self.expression(value)?));
        }
        let source = self.function.source.clone();
        let name = source.snippet(callee.range);
        let is_spread = arguments.iter().any(|argument| matches!(argument.kind, ExprKind::Starred(_)));
        let written = arguments.iter().chain(keywords.iter().map(|keyword| &keyword.1));
        let ranges: Vec<_> = written.filter(|_| !is_spread).map(|argument| argument.range).collect();
        let call = Call { path: "", name, positional: &values, keywords: &named, ranges: &ranges };
        let result = match &target {
            Value::Static(Object::Function(function)) => {
                // Only an inner function's own name holds it bare, and that shares the variables around it.
                let enclosed = if function.enclosed.is_empty() {
                    Vec::new()
                } else {
                    self.enclose(function, &[], &mut Vec::new())?
                };
                Some(self.call_function(function, &enclosed, &call)?)
            }
            Value::Group(GroupKind::Closure(Closure { function, is_sealed }), parts) => {
                let parts = if *is_sealed { parts.to_vec() } else { self.enclose(function, parts, &mut Vec::new())? };
                Some(self.call_function(function, &parts, &call)?)
            }
            Value::Group(GroupKind::Method(path), receiver) => {
                Some(self.method_call(&receiver[0], &Call { path, ..call })?)
            }
            Value::Static(Object::Library(path)) => self.library_call(&Call { path, ..call })?,
            Value::Static(Object::Type(ArgType::Scalar(ty))) => {
                let plain =
                    |value| super::time::as_time(value).map_or_else(|| self.plain(value), |(_, count)| count.into());
                let positional = &values.iter().map(plain).collect::<Vec<_>>();
                Some(self.strong(self.cast_call(*ty, &Call { positional, ..call })?))
            }
            Value::Static(Object::Dtype(dtype)) => Some(self.construct(dtype, &call)?),
            Value::Static(Object::TupleClass(fields, defaults)) => Some(self.named_tuple(fields, defaults, &call)?),
            Value::Static(Object::Foreign(foreign)) => Some(self.call_foreign(foreign, &call)?),
            _ => None,
        };
        result.ok_or_else(|| {
            let error = source.error(callee.range, format!("`{name}` cannot be called"));
            error.with_label(format!("this is {}", target.describe())).into()
        })
    }

    fn call_foreign(&mut self, foreign: &Foreign, call: &Call<'_, 'm>) -> Result<Value<'m>, Diagnostic> {
        let (values, Prototype { parameters, result }) = (self.positional(call)?, &foreign.prototype);
        if values.len() != parameters.args.len() {
            return Err(self.arity(call.name, &parameters.args.len().to_string(), values));
        }
        let mut operands = Vec::new();
        for (value, ty) in values.iter().zip(&parameters.args) {
            operands.push(match (self.plain(value), ty) {
                (value, ArgType::Scalar(ty)) => self.coerce(&value, *ty)?.leaf,
                (Value::Array(array), ArgType::Array(pointer)) if array.element == pointer.element => {
                    Leaf::Ir(array.ir)
                }
                _ => {
                    return Err(self.error(format!(
                        "`{}` takes a pointer, {ty}, but is given {}",
                        call.name,
                        value.describe()
                    )));
                }
            });
        }
        let returns_pointer = matches!(result, Some(ArgType::Array(_)));
        let result = result.as_ref().map(|ty| if let ArgType::Scalar(ty) = ty { *ty } else { Scalar::U64 });
        if self.unit.foreign_names.insert(foreign.name.clone()) {
            self.unit.uses.foreign.push(foreign.handle.clone());
        }
        let result = self.b().foreign(&foreign.name, &self.emit_all(operands), result, foreign.c_abi);
        if returns_pointer {
            return Ok(Value::Static(Object::unusable("a pointer from foreign code, which a kernel cannot use")));
        }
        Ok(result.map_or(Value::NONE, |result| Number::of(result).into()))
    }

    /// For an inner function, `held` has its defaults and then its enclosed variables.
    pub(super) fn call_function(
        &mut self,
        function: &Arc<Function>,
        held: &[Value<'m>],
        call: &Call<'_, 'm>,
    ) -> Result<Value<'m>> {
        let bound = arguments::bind(&function.def, call.positional.to_vec(), call.keywords.to_vec())
            .map_err(|why| self.error(why).with_note("it is defined here", function.span()))?;
        let (defaults, enclosed) = held.split_at(held.len() - function.enclosed.len());
        let (mut defaults, mut values) = (defaults.iter(), Vec::new());
        for (parameter, argument) in function.def.parameters.iter().zip(bound) {
            let default = parameter.default.as_ref().and_then(|_| defaults.next());
            values.push(match argument {
                Argument::Given(value) => Some(self.sealed(&value)?),
                Argument::Rest(values) => Some(self.sealed(&self.checked_tuple(values)?)?),
                Argument::Default => default.cloned(),
            });
        }
        let declared = self.follow_prototype(function, &mut values)?;
        if function.prototypes.as_ref().is_ok_and(Vec::is_empty)
            && !self.unit.frames.iter().any(|frame| frame.function.is(function))
        {
            // A weak float stays weak within the function.
            for value in values.iter_mut().flatten() {
                if let Value::Number(number) = value
                    && let Some(literal @ Object::Float(_)) = self.literal(*number)
                {
                    *value = Value::Static(literal);
                }
            }
        }
        values.extend(enclosed.iter().cloned().map(Some));
        let instance = self.instance_for(function, &mut values)?;
        values.extend(instance.arrays.iter().map(|array| Some(self.captured_array(array))));
        let operands = self.emit_all(values.iter().flatten().flat_map(Value::leaves));
        let result = instance.result.expect("an instance to call has a result");
        let results = self.b().call(&instance.symbol, &operands, &result.types());
        let mut value = result.assemble(&mut results.into_iter().map(Leaf::Ir));
        if let (writes @ [_, ..], Some([result, written @ ..])) = (&function.writes()[..], value.clone().as_tuple()) {
            self.variables.extend(writes.iter().cloned().zip(written.iter().cloned()));
            value = result.clone();
        }
        match declared {
            Some(ArgType::Scalar(ty)) => self.coerce(&value, ty).map(Value::from).map_err(|error| {
                error.with_note(format!("the signature of `{}` returns {ty}", function.name()), function.span()).into()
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
            given.push(self.plain(&value.clone().map_or_else(|| self.default(function, &parameter.name), Ok)?));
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
            let error = self.error(format!("no signature of `{}` takes these arguments", function.name()));
            let error =
                error.with_label(format!("Invalid use of types: called with parameters ({})", shapes.join(", ")));
            return Err(error.with_note(format!("it takes {}", declared.join(" or ")), function.span()));
        };
        let wanted = fitting[best].iter().flat_map(|(_, wanted)| wanted);
        for ((slot, value), shape) in values.iter_mut().zip(&given).zip(wanted) {
            *slot = Some(self.convert(value, shape));
        }
        Ok(prototypes[best].result.clone())
    }
}
