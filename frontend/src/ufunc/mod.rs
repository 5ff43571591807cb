//! Numba's ufuncs and reductions, as functions of the `array` dialect around one typed body.

mod cores;

use kdrv_dialects::{ArrayEntry, Attr, Builder, Diagnostic, KernelOptions, Module, OpSpec, Scalar, Span, Type, Value};

pub use self::cores::{BadCores, Cores};
use crate::dtype::Dtype;

/// A `simt.func`, and what its callers need to know of it.
///
/// Each `array.func` made of it takes the device arrays that it has captured after all other arguments.
#[derive(Clone)]
pub struct Body {
    pub(crate) symbol: String,
    pub(crate) name: String,
    pub(crate) span: Span,
    pub(crate) options: KernelOptions,
    pub(crate) parameters: Vec<String>,
    /// Those of its parameters, and then of the captured arrays.
    pub(crate) types: Vec<Type>,
    /// What it returns, if anything.
    pub result: Option<Dtype>,
}

/// An `array.func` that is being built.
struct Draft<'m> {
    b: Builder<'m>,
    names: Vec<String>,
}

/// An operand or a result of `array.apply`: its core, and the type that the body takes for it.
type Part = (Vec<usize>, Type);

impl<'m> Draft<'m> {
    /// An array, or with no rank a scalar.
    fn parameter(&mut self, name: &str, element: Scalar, rank: Option<usize>) -> Value<'m> {
        self.names.push(name.into());
        self.b.block().add_argument(rank.map_or(element.into(), |rank| Type::Dense { element, rank }))
    }

    fn apply(
        &self,
        (operands, targets): (&[Value<'m>], usize),
        results: &[Type],
        parts: &[Part],
        body: impl FnOnce(Builder<'m>, &[Value<'m>]),
    ) -> Vec<Value<'m>> {
        let inner = self.b.nested(&parts.iter().map(|part| part.1).collect::<Vec<_>>());
        body(inner, &inner.block().arguments());
        inner.effect("array.yield", &[], &[]);
        let list = |(core, _): &Part| Attr::List(core.iter().map(|&axis| Attr::i64(axis as i64)).collect());
        let attrs = &[("cores", Attr::List(parts.iter().map(list).collect())), ("targets", Attr::i64(targets as i64))];
        self.b.op(OpSpec { name: "array.apply", operands, results, attrs, regions: &[Some(inner.block())] }).results()
    }
}

impl Body {
    /// Adds `vectorize` of inputs with these ranks, of which `None` is a scalar. With `out`, the next argument is an
    /// array of that element, which takes the place of the result.
    pub fn add_map(
        &self,
        module: &Module,
        symbol: &str,
        ranks: &[Option<usize>],
        out: Option<Scalar>,
    ) -> Result<(), Diagnostic> {
        let (own, mut draft) = (self.scalar_result(ranks.len())?, self.draft(module));
        let inputs = self.inputs(&mut draft, ranks);
        // In Numba a scalar is an array of one element.
        let rank = ranks.iter().map(|rank| rank.unwrap_or(1)).max().unwrap_or(0);
        let (element, target) = (out.unwrap_or(own), out.map(|element| draft.parameter("out", element, Some(rank))));
        let (captured, captured_parts) = self.captured(&mut draft, 0);
        let mut result = if captured.is_empty() {
            let aligned = |&input: &_| (input, (rank - Value::rank(input)..rank).map(Some).collect());
            let mapped: Vec<_> = inputs.iter().map(aligned).collect();
            draft.b.map(&mapped, rank, |b, cells| b.cast(self.call(b, cells)[0], element))
        } else {
            // The body of a map sees no arrays.
            let cells = inputs.iter().map(|input| (Vec::new(), input.element().into()));
            let cell = (Vec::new(), Type::Array { element, rank: 1 });
            let parts: Vec<_> = cells.chain(captured_parts).chain([cell]).collect();
            let results = [Type::Dense { element, rank: inputs.iter().map(|input| input.rank()).max().unwrap_or(0) }];
            draft.apply((&[inputs, captured].concat(), 0), &results, &parts, |b, arguments| {
                let (given, cell) = arguments.split_at(arguments.len() - 1);
                b.store(b.cast(self.call(b, given)[0], element), cell[0], &[b.i64(0)]);
            })[0]
        };
        if result.rank() < rank {
            result = draft.b.map(&[(result, Vec::new())], rank, |_, cells| cells[0]);
        }
        let map = result.defining_op().filter(|op| op.name() == "array.map" && target.is_none());
        map.inspect(|map| map.set_attr("c_order", &Attr::Unit));
        self.finish_with(draft, symbol, result, target);
        Ok(())
    }

    /// Adds `guvectorize` of inputs with these ranks. With `takes_outputs`, the outputs are the next arguments.
    pub fn add_apply(
        &self,
        module: &Module,
        symbol: &str,
        cores: &Cores,
        ranks: &[Option<usize>],
        takes_outputs: bool,
    ) -> Result<(), Diagnostic> {
        self.check(cores)?;
        let outer = |(rank, core): (&Option<usize>, &Vec<usize>)| rank.unwrap_or(0).checked_sub(core.len());
        let loops: Option<Vec<_>> = ranks.iter().zip(&cores.inputs).map(outer).collect();
        let loops = (loops.filter(|_| ranks.len() == cores.inputs.len()).and_then(|loops| loops.into_iter().max()))
            .ok_or_else(|| self.error("needs each of its inputs, with at least the axes that its layout names"))?;
        let (mut draft, count) = (self.draft(module), ranks.len());
        let (inputs, mut targets, mut results) = (self.inputs(&mut draft, ranks), Vec::new(), Vec::new());
        for (position, core) in (count..).zip(&cores.outputs) {
            let (element, rank) = (element_of(self.types[position]), loops + core.len());
            match takes_outputs {
                true => targets.push(draft.parameter(&self.parameters[position], element, Some(rank))),
                false => results.push(Type::Dense { element, rank }),
            }
        }
        let (captured, captured_parts) = self.captured(&mut draft, cores.inputs.concat().len());
        let mut parts: Vec<Part> = cores.inputs.iter().chain(&cores.outputs).cloned().zip(self.types.clone()).collect();
        parts.splice(count..count, captured_parts);
        let operands = [&inputs[..], &captured, &targets].concat();
        let results = draft.apply((&operands, targets.len()), &results, &parts, |b, arguments| {
            let mut arguments = arguments.to_vec();
            arguments[count..].rotate_left(captured.len());
            self.call(b, &arguments);
        });
        self.finish(draft, symbol, &results);
        Ok(())
    }

    /// Adds the reduction of an array with one axis. Each rank in `starts` is that of a further argument, which is one
    /// more element. With `takes_result`, the last argument has no axes, and takes the place of the result.
    pub fn add_reduction(
        &self,
        module: &Module,
        symbol: &str,
        starts: &[Option<usize>],
        takes_result: bool,
    ) -> Result<(), Diagnostic> {
        self.scalar_result(2)?;
        let (element, mut draft) = (element_of(self.types[0]), self.draft(module));
        if self.types.len() > 2 {
            return Err(self.error("uses a captured device array, which a reduction cannot"));
        } else if self.types != [element.into(); 2] {
            return Err(self.error("must take two scalars of one type to be a reduction"));
        }
        let input = draft.parameter("arr", element, Some(1));
        let mut total =
            draft.b.reduce_with(input, &[0], |b, one, other| b.cast(self.call(b, &[one, other])[0], element));
        for &rank in starts {
            let pair = [total, draft.parameter("init", element, rank)].map(|operand| (operand, Vec::new()));
            total = draft.b.map(&pair, 0, |b, cells| b.cast(self.call(b, cells)[0], element));
        }
        let target = takes_result.then(|| draft.parameter("res", element, Some(0)));
        self.finish_with(draft, symbol, total, target);
        Ok(())
    }

    /// Whether its types suit this layout of a generalised ufunc.
    pub fn check(&self, cores: &Cores) -> Result<(), Diagnostic> {
        let (count, wanted) = (self.parameters.len(), cores.inputs.len() + cores.outputs.len());
        if count != wanted {
            return Err(self.error(&format!("takes {count} arguments, and its layout has {wanted}")));
        }
        for (position, core) in cores.inputs.iter().chain(&cores.outputs).enumerate() {
            let (name, rank) = (&self.parameters[position], core.len().max(1));
            let may_be_scalar = core.is_empty() && position < cores.inputs.len();
            if !self.types[position].array().map_or(may_be_scalar, |(_, own)| own == rank) {
                return Err(self.error(&format!("needs a {rank}-dimensional array type for `{name}`, by its layout")));
            }
        }
        Ok(())
    }

    fn scalar_result(&self, arguments: usize) -> Result<Scalar, Diagnostic> {
        if self.parameters.len() != arguments || self.types[..arguments].iter().any(|ty| ty.scalar().is_none()) {
            return Err(self.error(&format!("must take {arguments} scalars here")));
        }
        self.result.as_ref().map(|dtype| dtype.storage().0).ok_or_else(|| self.error("must return a value"))
    }

    fn error(&self, problem: &str) -> Diagnostic {
        Diagnostic::new(format!("`{}` {problem}", self.name)).at(self.span.clone())
    }

    fn draft<'m>(&self, module: &'m Module) -> Draft<'m> {
        Draft { b: Builder::at_end(module.block(&[]), module.location(&self.span)), names: Vec::new() }
    }

    fn inputs<'m>(&self, draft: &mut Draft<'m>, ranks: &[Option<usize>]) -> Vec<Value<'m>> {
        let described = self.parameters.iter().zip(&self.types).zip(ranks);
        described.map(|((name, &ty), &rank)| draft.parameter(name, element_of(ty), rank)).collect()
    }

    /// Parameters for the captured arrays, each of which is all core. Their axes are numbered from `first`.
    fn captured<'m>(&self, draft: &mut Draft<'m>, first: usize) -> (Vec<Value<'m>>, Vec<Part>) {
        let mut numbers = first..;
        let each = |(position, &ty): (usize, &Type)| {
            let (element, rank) = ty.array().expect("what is captured is an array");
            let parameter = draft.parameter(&format!("captured[{position}]"), element, Some(rank));
            (parameter, (numbers.by_ref().take(rank).collect(), Type::Array { element, rank: rank.max(1) }))
        };
        self.types[self.parameters.len()..].iter().enumerate().map(each).unzip()
    }

    fn call<'m>(&self, b: Builder<'m>, arguments: &[Value<'m>]) -> Vec<Value<'m>> {
        // `array.apply` gives one axis to an array that has none.
        let fitted = |(&value, &ty): (&Value<'m>, &Type)| match ty.array() {
            Some((element, 0)) => b.view(value, b.i64(0), element, &[], &[]),
            _ => value,
        };
        let arguments: Vec<_> = arguments.iter().zip(&self.types).map(fitted).collect();
        b.call(&self.symbol, &arguments, self.result.as_ref().map(|dtype| dtype.storage().0.into()).as_slice())
    }

    fn finish_with<'m>(&self, draft: Draft<'m>, symbol: &str, result: Value<'m>, target: Option<Value<'m>>) {
        target.inspect(|&target| draft.b.assign(result, target));
        self.finish(draft, symbol, target.is_none().then_some(result).as_slice());
    }

    fn finish<'m>(&self, Draft { b, names }: Draft<'m>, symbol: &str, results: &[Value<'m>]) {
        let (name, options) = (self.name.clone(), self.options.clone());
        let entry = ArrayEntry { name, parameters: names, options, ..ArrayEntry::default() };
        b.inside(b.module().body()).array_function(symbol, &entry, b.block(), results);
    }
}

fn element_of(ty: Type) -> Scalar {
    ty.scalar().or(ty.array().map(|(element, _)| element)).expect("a parameter is a scalar or an array")
}
