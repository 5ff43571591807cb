//! Functions and lambdas inside a kernel.
//!
//! Such a function sees the variables around it as they are when it is called. So it stays *open*, holding only its
//! defaults, until it is called, passed or returned; it is then *sealed* with the values of the variables that it
//! reads, which it receives as further arguments.

use std::collections::BTreeMap;
use std::sync::Arc;

use kdrv_dialects::Diagnostic;

use super::value::{GroupKind, Value};
use super::{Emitter, Result};
use crate::Function;
use crate::object::Object;
use crate::syntax::{FunctionDef, Name, with_stack};

/// The kind of a group that holds a function's defaults and then, once sealed, its enclosed variables.
#[derive(Clone)]
pub struct Closure {
    pub function: Arc<Function>,
    pub is_sealed: bool,
}

impl PartialEq for Closure {
    fn eq(&self, other: &Self) -> bool {
        self.function.is(&other.function) && self.is_sealed == other.is_sealed
    }
}

impl<'m> Emitter<'_, 'm> {
    pub(super) fn define(&mut self, def: &Arc<FunctionDef>) -> Result<Value<'m>> {
        if let Some(decorator) = def.decorators.first() {
            let error =
                self.function.source.error(decorator.range, "a function inside a kernel cannot have a decorator");
            return Err(error.with_help("remove it: the function is compiled with the kernel").into());
        }
        let mut defaults = Vec::new();
        for default in def.parameters.iter().filter_map(|parameter| parameter.default.as_ref()) {
            defaults.push(self.expression(default)?);
        }
        let function = Arc::new(Function {
            def: def.clone(),
            globals: Some(self.globals.clone()),
            defaults: BTreeMap::new(),
            prototypes: Ok(Vec::new()),
            forms: None,
            enclosed: def.free_names().intersection(&self.locals).cloned().collect(),
            ..Function::clone(&self.function)
        });
        Ok(self.checked(Value::Group(GroupKind::Closure(Closure { function, is_sealed: false }), defaults.into()))?)
    }

    /// `value`, with every open function within it sealed.
    pub(super) fn sealed(&self, value: &Value<'m>) -> Result<Value<'m>, Diagnostic> {
        self.seal(value, &mut Vec::new())
    }

    fn seal(&self, value: &Value<'m>, sealing: &mut Vec<Arc<Function>>) -> Result<Value<'m>, Diagnostic> {
        match value {
            // Within an inner function, its own name holds it bare.
            Value::Static(Object::Function(function))
                if !function.enclosed.is_empty() && !sealing.iter().any(|outer| outer.is(function)) =>
            {
                let open = Closure { function: function.clone(), is_sealed: false };
                self.seal(&Value::Group(GroupKind::Closure(open), [].into()), sealing)
            }
            Value::Group(GroupKind::Closure(Closure { function, is_sealed: false }), _)
                if !function.writes().is_empty() =>
            {
                let message = format!(
                    "`{}` assigns to a `nonlocal` variable, so it can only be called directly",
                    function.name()
                );
                Err(self.error(message).with_help("return the new value instead"))
            }
            Value::Group(GroupKind::Closure(Closure { function, is_sealed: false }), defaults) => {
                let parts = self.enclose(function, defaults, sealing)?;
                self.checked(Value::Group(
                    GroupKind::Closure(Closure { function: function.clone(), is_sealed: true }),
                    parts.into(),
                ))
            }
            Value::Group(kind, parts) => Ok(Value::Group(
                kind.clone(),
                parts.iter().map(|part| self.seal(part, sealing)).collect::<Result<_, _>>()?,
            )),
            _ => Ok(value.clone()),
        }
    }

    /// The defaults of an open function, and then the present values of the variables that it encloses.
    pub(super) fn enclose(
        &self,
        function: &Arc<Function>,
        defaults: &[Value<'m>],
        sealing: &mut Vec<Arc<Function>>,
    ) -> Result<Vec<Value<'m>>, Diagnostic> {
        if sealing.iter().any(|outer| outer.is(function)) {
            let error = self.error(format!(
                "`{}` and another function inside `{}` refer to each other",
                function.name(),
                self.function.name()
            ));
            return Err(error.with_help("define them outside, with `@cuda.jit(device=True)`"));
        }
        sealing.push(function.clone());
        let mut parts = defaults.iter().map(|default| self.seal(default, sealing)).collect::<Result<Vec<_>, _>>()?;
        let writes = function.writes();
        for name in &function.enclosed {
            parts.push(match self.variables.get(name) {
                None => Value::Static(Object::unusable("not assigned before the call")),
                Some(Value::Group(GroupKind::Closure(own), _)) if own.function.is(function) && defaults.is_empty() => {
                    Value::Static(Object::Function(function.clone()))
                }
                // A constant stays one, so that it can settle a branch or size an array.
                Some(Value::Number(number))
                    if !writes.contains(name)
                        && let Some(object) = self.as_constant(*number) =>
                {
                    Value::Static(object)
                }
                Some(value) => with_stack(|| self.seal(value, sealing))?,
            });
        }
        sealing.pop();
        Ok(parts)
    }

    fn as_constant(&self, number: super::value::Number<'m>) -> Option<Object> {
        self.literal(number).or_else(|| Some(Object::Typed(number.ty, Box::new(number.as_object()?))))
    }

    /// What an inner function hands back: its result, and then the variables that it assigns through `nonlocal`.
    pub(super) fn with_writes(&self, result: Value<'m>) -> Value<'m> {
        let writes = self.function.writes();
        let written = writes.iter().map(|name: &Name| self.variables.get(name).cloned().unwrap_or(Value::NONE));
        if writes.is_empty() { result } else { Value::tuple([result].into_iter().chain(written)) }
    }
}
