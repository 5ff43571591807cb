//! A kernel's own parameters, and the arrays that it captures.

use std::sync::Arc;

use kdrv_dialects::{self as ir, Builder, Diagnostic, Scalar, Type};
use kdrv_runtime::{ArgType, ArrayType, Layout, Signature};

use super::arrays::Items;
use super::value::{GroupKind, Shape, Value};
use super::{Emitter, Parameter, Result, shape_of};
use crate::Function;
use crate::arguments::{self, Argument, counted};
use crate::dtype::Dtype;
use crate::form::Form;
use crate::object::{Captured, Contents};
use crate::syntax::ParameterKind;

/// The name of each argument of the launch, and the shape of each parameter of the `def`.
pub fn parameters(function: &Function, signature: &Signature) -> Result<(Vec<String>, Vec<Parameter>), Diagnostic> {
    let error = |message: String| Diagnostic::new(message).at(function.span());
    let with_signature = |message| error(message).with_label(format!("the signature is `{signature}`"));
    let forms = function.forms.clone().unwrap_or_else(|| vec![Form::Plain; signature.args.len()]);
    let mut types = signature.args.iter();
    let given: Option<Vec<_>> = forms.iter().map(|form| shape_in(form, &mut types)).collect();
    let given = given.filter(|_| types.next().is_none());
    let given = given.ok_or_else(|| with_signature("the arguments do not match their types".into()))?;
    let bound = arguments::bind(&function.def, given, Vec::new()).map_err(|why| {
        let is_plain = function.def.parameters.iter().all(|p| p.kind == ParameterKind::Ordinary);
        let wanted = counted(function.def.parameters.len(), "argument");
        with_signature(if is_plain {
            format!("`{}` takes {wanted}, but is given {}", function.name(), forms.len())
        } else {
            why
        })
    })?;
    let mut names = Vec::new();
    let parameters = function.def.parameters.iter().zip(bound).map(|(parameter, argument)| {
        let shape = match argument {
            Argument::Given(shape) => shape,
            Argument::Rest(shapes) => Shape::Group(GroupKind::Tuple(None), shapes),
            Argument::Default => return Parameter::Default,
        };
        name_leaves(&shape, parameter.name.to_string(), &mut names);
        Parameter::Passed(shape)
    });
    let parameters = parameters.collect();
    Ok((names, parameters))
}

/// The shape of an argument of this form, which takes the next of `types`.
pub fn shape_in(form: &Form, types: &mut std::slice::Iter<'_, ArgType>) -> Option<Shape> {
    let kind = match form {
        Form::Plain => return shape_of(types.next()?),
        Form::Constant(object) => return Some(Shape::Static(object.clone())),
        Form::Tuple(fields, items) => {
            let items = items.iter().map(|item| shape_in(item, types)).collect::<Option<_>>()?;
            return Some(Shape::Group(GroupKind::Tuple(fields.clone()), items));
        }
        Form::Member(class) => GroupKind::Member(class.clone()),
        Form::Item(Dtype::Time(time)) => GroupKind::Time(*time),
        Form::Item(dtype) => GroupKind::Reference(dtype.clone()),
        Form::Array(dtype) => GroupKind::Items(dtype.clone()),
    };
    let stored = shape_of(types.next()?)?;
    let fits = match (&kind, &stored) {
        (GroupKind::Member(_) | GroupKind::Time(_), Shape::Number(ty)) => *ty == Scalar::I64,
        (GroupKind::Reference(_), Shape::Array(element, rank)) => (*element, *rank) == (Scalar::U8, 1),
        (GroupKind::Items(dtype), Shape::Array(element, rank)) => {
            *element == dtype.storage().0 && *rank >= usize::from(dtype.storage().1.is_some())
        }
        _ => false,
    };
    fits.then(|| Shape::Group(kind, vec![stored]))
}

fn name_leaves(shape: &Shape, name: String, names: &mut Vec<String>) {
    match shape {
        Shape::Static(_) => {}
        Shape::Group(GroupKind::Tuple(fields), items) => {
            for (position, item) in items.iter().enumerate() {
                let field = fields.as_ref().and_then(|fields| fields.get(position));
                name_leaves(
                    item,
                    field.map_or(format!("{name}[{position}]"), |field| format!("{name}.{field}")),
                    names,
                );
            }
        }
        _ => names.push(name),
    }
}

/// The type of the argument that passes a captured device array.
pub fn storage_type(array: &Captured) -> ArrayType {
    let (element, last) = array.dtype.storage();
    let rank = array.shape.len() + usize::from(last.is_some());
    ArrayType { element, rank, layout: if rank == 0 { Layout::C } else { Layout::Any } }
}

impl<'m> Emitter<'_, 'm> {
    /// A host array is a constant of this function, and a device array one more of its parameters.
    pub(super) fn captured_array(&self, array: &Arc<Captured>) -> Value<'m> {
        let mut known = self.captured.borrow_mut();
        let position = known.iter().position(|(other, _)| other.is(array)).unwrap_or_else(|| {
            known.push((array.clone(), self.storage_of(array)));
            known.len() - 1
        });
        Items::new(array.dtype.clone(), known[position].1).into()
    }

    fn storage_of(&self, array: &Captured) -> ir::Value<'m> {
        let ArrayType { element, rank, .. } = storage_type(array);
        let Contents::Frozen(bytes) = &array.contents else {
            return self.entry.add_argument(Type::Array { element, rank });
        };
        let shape = [&array.shape[..], array.dtype.storage().1.as_slice()].concat();
        // Whatever encloses this use joins the entry block later.
        Builder::at_end(self.entry, self.b().location()).constant_array(element, &shape, bytes)
    }

    /// The device arrays that have become parameters, in order.
    pub(super) fn device_arrays(&self) -> Vec<Arc<Captured>> {
        let all = self.captured.borrow();
        all.iter()
            .map(|(array, _)| array.clone())
            .filter(|array| matches!(array.contents, Contents::Device(_)))
            .collect()
    }
}
