//! A function as the body of a ufunc: a `simt.func` of exactly the declared types, which calls it.

use std::sync::Arc;

use kdrv_dialects::{Builder, Diagnostic, KernelOptions, Module};
use kdrv_runtime::Signature;

use super::call::Call;
use super::value::{Leaf, Number, Value};
use super::{Emitter, Failure, Result, Unit, kernel, time};
use crate::Function;
use crate::dtype::Dtype;
use crate::form::{Form, Uses};
use crate::object::{Contents, Object};
use crate::ufunc::Body;

/// Adds `simt.func @symbol` to `module`. Its result is converted to `result`, or with `None` is left as it is.
pub fn emit_body(
    module: &Module,
    function: &Arc<Function>,
    signature: &Signature,
    result: Option<Dtype>,
    options: &KernelOptions,
    symbol: &str,
) -> Result<(Body, Uses), Diagnostic> {
    let (parameters, _) = kernel::parameters(function, signature)?;
    let globals = function.globals.clone().ok_or_else(|| Diagnostic::new("this function cannot be a ufunc"))?;
    let mut unit = Unit::new(module, symbol, options);
    let mut emitter = Emitter::new(&mut unit, function, globals, &[])?;
    let returned = emitter.forward(signature).and_then(|value| emitter.stored(&value, result));
    let (block, arrays) = (emitter.block, emitter.device_arrays());
    let results = emitter.emit_all(returned.iter().flatten().map(|(_, number)| number.leaf));
    let b = Builder::at_end(module.body(), module.location(&function.span()));
    unit.remove_uncalled_functions(returned.is_ok().then(|| b.function(symbol, (block, &results), false)));
    let handles = arrays.iter().filter_map(|array| match &array.contents {
        Contents::Device(handle) => Some(handle.clone()),
        Contents::Frozen(_) => None,
    });
    unit.uses.arrays.extend(handles);
    let body = Body {
        symbol: symbol.into(),
        name: function.name().into(),
        span: function.span(),
        options: options.clone(),
        parameters,
        types: block.arguments().iter().map(|argument| argument.ty()).collect(),
        result: returned?.map(|(dtype, _)| dtype),
    };
    Ok((body, unit.uses))
}

impl<'m> Emitter<'_, 'm> {
    /// Calls the function with new arguments of the entry block.
    fn forward(&mut self, signature: &Signature) -> Result<Value<'m>, Diagnostic> {
        let (function, mut types) = (self.function.clone(), signature.args.iter());
        let forms = function.forms.clone().unwrap_or_else(|| vec![Form::Plain; signature.args.len()]);
        let values: Vec<_> = (forms.iter().filter_map(|form| kernel::shape_in(form, &mut types)))
            .map(|shape| shape.assemble(&mut shape.types().into_iter().map(|ty| Leaf::Ir(self.entry.add_argument(ty)))))
            .collect();
        let call = Call { path: "", name: function.name(), positional: &values, keywords: &[], ranges: &[] };
        self.call_function(&function, &[], &call).map_err(|(Failure::Error(mut error) | Failure::Unset(mut error))| {
            // This call is not in the source.
            error.notes.retain(|(note, span)| *span != Some(function.span()) || !note.contains("is called here"));
            error
        })
    }

    /// What an array would hold of a result, unless there is none.
    fn stored(&self, value: &Value<'m>, wanted: Option<Dtype>) -> Result<Option<(Dtype, Number<'m>)>, Diagnostic> {
        let value = self.plain(value);
        Ok(Some(match (wanted, &value) {
            (Some(Dtype::Time(time)), _) => (Dtype::Time(time), self.time_as(&value, time)?),
            (Some(Dtype::Number(ty)), _) => (Dtype::Number(ty), self.coerce(&value, ty)?),
            (None, Value::Static(Object::None)) => return Ok(None),
            (None, Value::Number(number)) => (Dtype::Number(number.ty), *number),
            (None, _) if let Some((time, count)) = time::as_time(&value) => (Dtype::Time(time), count),
            _ => return Err(self.error(format!("a ufunc gives numbers or times, not {}", value.describe()))),
        }))
    }
}
