//! A file's `vectorize`, `guvectorize` or `cuda.reduce`, and the body that suits a call of it.

use kdrv_dialects::{Diagnostic, Module};
use kdrv_frontend::{BadCores, Cores, Declared, Dtype, Kernel, Kind, Prototype, Uses};
use kdrv_runtime::{ArgType, ArrayType, Layout, Scalar, Signature};

use crate::Error;

pub(super) struct Ufunc<'a> {
    found: &'a Kernel,
    declared: &'a Declared,
    prototypes: &'a [Prototype],
    /// Only a generalised ufunc has them.
    cores: Option<Cores>,
}

impl<'a> Ufunc<'a> {
    pub(super) fn new(found: &'a Kernel, declared: &'a Declared) -> Result<Self, Error> {
        let (prototypes, layout) = match &declared.kind {
            Kind::Ufunc(prototypes) => (&prototypes[..], None),
            Kind::Gufunc(prototypes, layout) => (&prototypes[..], Some(layout)),
            _ => (&[][..], None),
        };
        let bad = |why: BadCores| Diagnostic::new(why.to_string()).at(found.function.span());
        let cores = layout.map(|layout| layout.parse().map_err(bad)).transpose()?;
        Ok(Self { found, declared, prototypes, cores })
    }

    /// A call for each declared body, with one axis to loop over.
    pub(super) fn least_signatures(&self) -> Vec<Signature> {
        let input = |(position, ty): (usize, &ArgType)| {
            let core = self.cores.as_ref().map_or(0, |cores| cores.inputs[position].len());
            ArgType::Array(ArrayType { element: element(ty), rank: core + 1, layout: Layout::Any })
        };
        let call = |prototype| Signature { args: self.inputs(prototype).iter().enumerate().map(input).collect() };
        self.prototypes.iter().map(call).collect()
    }

    /// Adds `array.func @symbol`, for a call with these types.
    pub(super) fn emit(&self, module: &Module, call: &Signature, symbol: &str) -> Result<Uses, Error> {
        let (Prototype { parameters, result }, options) = (self.prototype_for(call)?, &self.declared.options);
        let (result, name) = (result.map(|ty| Dtype::Number(element(&ty))), format!("{symbol}.body"));
        let (body, uses) = kdrv_frontend::emit_body(module, &self.found.function, &parameters, result, options, &name)?;
        let rank = |ty: &ArgType| if let ArgType::Array(array) = ty { Some(array.rank) } else { None };
        let ranks: Vec<_> = call.args.iter().map(rank).collect();
        match (&self.declared.kind, &self.cores) {
            (Kind::Reduction, _) => body.add_reduction(module, symbol, &[], false)?,
            (_, Some(cores)) => body.add_apply(module, symbol, cores, &ranks, false)?,
            (_, None) => body.add_map(module, symbol, &ranks, None)?,
        }
        Ok(uses)
    }

    fn inputs<'p>(&self, prototype: &'p Prototype) -> &'p [ArgType] {
        let all = &prototype.parameters.args;
        &all[..self.cores.as_ref().map_or(all.len(), |cores| cores.inputs.len().min(all.len()))]
    }

    /// The first body that takes the arrays' own elements. Numbers are converted.
    fn prototype_for(&self, call: &Signature) -> Result<Prototype, Diagnostic> {
        let scalars = |elements: Vec<Scalar>| Signature { args: elements.into_iter().map(ArgType::Scalar).collect() };
        let name = &self.found.name;
        let refusal = |message: String| Diagnostic::new(message).at(self.found.function.span());
        if self.declared.kind == Kind::Reduction {
            let [ArgType::Array(ArrayType { element, rank: 1, .. })] = call.args[..] else {
                return Err(refusal(format!("`{name}` reduces one array of one axis, not `{call}`")));
            };
            return Ok(Prototype { parameters: scalars(vec![element; 2]), result: Some(ArgType::Scalar(element)) });
        } else if self.prototypes.is_empty() && self.cores.is_none() {
            return Ok(Prototype { parameters: scalars(call.args.iter().map(element).collect()), result: None });
        }
        let takes = |(own, given): (&ArgType, &ArgType)| match given {
            ArgType::Array(array) => array.element == element(own),
            _ => true,
        };
        let suits = |prototype: &&Prototype| {
            let inputs = self.inputs(prototype);
            inputs.len() == call.args.len() && inputs.iter().zip(&call.args).all(takes)
        };
        self.prototypes.iter().find(suits).cloned().ok_or_else(|| {
            let known: Vec<_> = self.least_signatures().iter().map(|call| format!("\"{call}\"")).collect();
            refusal(format!("no signature of `{name}` takes `{call}`"))
                .with_help(format!("with any number of axes, it takes {}", known.join(", ")))
        })
    }
}

fn element(ty: &ArgType) -> Scalar {
    match ty {
        ArgType::Scalar(scalar) => *scalar,
        ArgType::Array(array) => array.element,
        _ => unreachable!("an argument is a number or an array"),
    }
}
