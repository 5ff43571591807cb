//! `print`, as one call of the GPU's `printf` where that can take all the values.

use kdrv_dialects::{Diagnostic, Scalar};

use super::term::Term;
use crate::Object;
use crate::emit::Emitter;
use crate::emit::call::Call;
use crate::emit::value::Value;

/// The GPU's `printf` ignores any values after these.
const MOST_VALUES: usize = 32;

const DIMENSIONS: [&str; 4] = ["cuda.threadIdx", "cuda.blockIdx", "cuda.blockDim", "cuda.gridDim"];

/// A format string and its values.
#[derive(Default)]
struct Piece<'m> {
    format: String,
    values: Vec<kdrv_dialects::Value<'m>>,
}

#[derive(Default)]
struct Output<'m> {
    full: Vec<Piece<'m>>,
    last: Piece<'m>,
}

impl<'m> Output<'m> {
    fn text(&mut self, text: &str) {
        // A NUL would end the format string.
        self.last.format += &text.replace('%', "%%").replace('\0', "\\x00");
    }

    fn number(&mut self, number: Term<'m>) {
        let (conversion, ty) = match number.ty() {
            Scalar::Bool => ("%s", Scalar::Bool),
            ty if ty.is_float() => ("%f", Scalar::F64),
            ty if ty.is_unsigned() => ("%llu", Scalar::U64),
            _ => ("%lld", Scalar::I64),
        };
        if self.last.values.len() == MOST_VALUES {
            self.full.push(std::mem::take(&mut self.last));
        }
        self.last.format += conversion;
        self.last.values.push(number.to(ty).value);
    }
}

impl<'m> Emitter<'_, 'm> {
    pub(super) fn print(&self, call: &Call<'_, 'm>) -> Result<Value<'m>, Diagnostic> {
        let (mut separator, mut end) = (" ", "\n");
        for (name, value) in call.keywords {
            match (&**name, value) {
                ("sep", Value::Static(Object::Str(text))) => separator = text,
                ("end", Value::Static(Object::Str(text))) => end = text,
                ("sep" | "end", Value::Static(Object::None)) | ("flush", _) => {}
                ("sep" | "end", _) => return Err(self.error(format!("`{name}` must be a constant string"))),
                _ => return Err(self.error(format!("`print` has no parameter `{name}` in a kernel"))),
            }
        }
        let mut output = Output::default();
        self.print_items(&mut output, call.positional, separator)?;
        output.text(end);
        for piece in output.full.iter().chain([&output.last]) {
            self.b().print(&piece.format, &piece.values);
        }
        Ok(Value::NONE)
    }

    fn print_items(&self, output: &mut Output<'m>, items: &[Value<'m>], separator: &str) -> Result<(), Diagnostic> {
        for (position, item) in items.iter().enumerate() {
            output.text(if position == 0 { "" } else { separator });
            self.print_item(output, item)?;
        }
        Ok(())
    }

    fn print_item(&self, output: &mut Output<'m>, item: &Value<'m>) -> Result<(), Diagnostic> {
        match item {
            Value::Number(number) if number.ty.is_complex() => {
                let error = self.error("`print` cannot show a complex number");
                return Err(error.with_help("print its `.real` and its `.imag`"));
            }
            Value::Number(number) => output.number(self.term(*number)),
            Value::Static(Object::Str(text)) => output.text(text),
            Value::Static(Object::None) => output.text("None"),
            Value::Static(Object::Library(path)) if DIMENSIONS.contains(&&**path) => {
                let axes = ["x", "y", "z"].into_iter().map(|axis| self.attribute(item, axis));
                self.print_item(output, &Value::tuple(axes.collect::<Result<Vec<_>, _>>()?))?;
            }
            _ if let Some(items) = item.as_tuple() => {
                output.text("(");
                self.print_items(output, items, ", ")?;
                output.text(if items.len() == 1 { ",)" } else { ")" });
            }
            _ => {
                let error = self.error(format!("`print` cannot show {}", item.describe()));
                return Err(
                    error.with_help("it takes numbers, constant strings and tuples: print one element at a time")
                );
            }
        }
        Ok(())
    }
}
