//! Finds a function by its name, and binds its arguments.

use std::collections::HashMap;
use std::sync::LazyLock;

use kdrv_dialects::{Scalar, Span};

use super::special::{self, Special};
use super::ufuncs::{self, Ufunc};
use super::{Array, Item, RefusalKind, Result, Trace, promotion, unsupported};
use super::{aggregates, cellwise, products, python, statistics, views};

/// A function's names, its parameters, and its meaning.
///
/// A `|` ends the parameters that must be given, a `=` joins a name to its aliases, and a `*` takes all that are left. A
/// parameter with a `!` must be left at its default.
pub type Row = (&'static str, &'static str, fn(&mut Trace, &Call<'_>) -> Result);

#[derive(Clone, Copy)]
enum Function {
    Ufunc(Ufunc),
    Outer(Ufunc),
    Special(Special),
    Other(&'static Row),
}

const METHODS: &str = "all any argmax argmin astype clip conj conjugate copy cumprod cumsum dot flatten max mean min \
                       multiply power prod ravel reshape round squeeze std sum swapaxes transpose var";
const ATTRIBUTES: &str = "T mT dtype imag ndim real shape size";

static FUNCTIONS: LazyLock<HashMap<String, Function>> = LazyLock::new(|| {
    let tables = [aggregates::ROWS, statistics::ROWS, cellwise::ROWS, products::ROWS, views::ROWS, python::ROWS];
    let others = tables.into_iter().flatten();
    let others = others.flat_map(|row| row.0.split(' ').map(move |name| (name.to_owned(), Function::Other(row))));
    let binary = ufuncs::all().filter(|(_, ufunc)| ufunc.inputs == 2);
    (ufuncs::all().map(|(name, ufunc)| (name.to_owned(), Function::Ufunc(ufunc))))
        .chain(binary.map(|(name, ufunc)| (format!("{name}.outer"), Function::Outer(ufunc))))
        .chain(
            special::FUNCTIONS.iter().map(|&(name, function)| (format!("special.{name}"), Function::Special(function))),
        )
        .chain(others)
        .collect()
});

/// Every name that [`Trace::call`] knows, but for dtypes, in no order.
pub fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.keys().map(String::as_str)
}

pub fn is_function(name: &str) -> bool {
    FUNCTIONS.contains_key(name) || promotion::dtype_named(name).is_some()
}

pub fn is_method(name: &str) -> bool {
    METHODS.split_whitespace().any(|method| method == name)
}

pub fn is_attribute(name: &str) -> bool {
    ATTRIBUTES.split(' ').any(|attribute| attribute == name)
}

/// The value of `numpy.NAME`, if that is a number, a dtype or `newaxis`.
pub fn constant(name: &str) -> Option<Item> {
    Some(match name {
        "pi" => Item::float(std::f64::consts::PI),
        "e" => Item::float(std::f64::consts::E),
        "inf" => Item::float(f64::INFINITY),
        "nan" => Item::float(f64::NAN),
        "newaxis" => Item::None,
        _ => Item::Dtype(promotion::dtype_named(name)?),
    })
}

/// The arguments of a call, by the first name of each parameter.
pub struct Call<'a> {
    pub name: &'a str,
    bound: Vec<(&'static str, Item)>,
}

impl<'a> Call<'a> {
    fn bind(name: &'a str, parameters: &'static str, args: &[Item], keywords: &[(String, Item)]) -> Result<Self> {
        let wrong = |what: String| Err(RefusalKind::Type.because(format!("`{name}` {what}")));
        let required = parameters.split(' ').take_while(|&word| word != "|").count();
        let parameters: Vec<_> = parameters.split(' ').filter(|&word| word != "|").collect();
        let mut given: Vec<_> = (0..parameters.len()).map(|at| args.get(at).cloned()).collect();
        match parameters.iter().position(|parameter| parameter.starts_with('*')) {
            Some(rest) if args.len() > rest + 1 => {
                given[rest..].fill(None);
                given[rest] = Some(Item::Tuple(args[rest..].to_vec()));
            }
            _ if args.len() > parameters.len() => {
                return wrong(format!("takes at most {} arguments", parameters.len()));
            }
            _ => {}
        }
        let aliases = |at: usize| parameters[at].trim_start_matches(['*', '!']).split('=');
        for (keyword, value) in keywords {
            let Some(at) = (0..parameters.len()).find(|&at| aliases(at).any(|alias| alias == keyword)) else {
                return Err(unsupported(format!("`{name}` with `{keyword}=`")));
            };
            if given[at].replace(value.clone()).is_some() {
                return wrong(format!("is given `{keyword}` twice"));
            }
        }
        let mut bound = Vec::new();
        for (at, value) in given.into_iter().enumerate() {
            let parameter = aliases(at).next().unwrap_or_default();
            match value {
                None if at < required => return wrong(format!("needs its argument `{parameter}`")),
                Some(value) if !parameters[at].starts_with('!') => bound.push((parameter, value)),
                None | Some(Item::None) => {}
                Some(_) => return Err(unsupported(format!("`{name}` with `{parameter}=`"))),
            }
        }
        Ok(Call { name, bound })
    }

    pub fn has(&self, parameter: &str) -> bool {
        self.bound.iter().any(|pair| pair.0 == parameter)
    }

    /// `None` where it was not given.
    pub fn item(&self, parameter: &str) -> &Item {
        self.bound.iter().find(|pair| pair.0 == parameter).map_or(&Item::None, |pair| &pair.1)
    }

    /// Unless it is absent or `None`.
    pub fn given(&self, parameter: &str) -> Option<&Item> {
        Some(self.item(parameter)).filter(|item| !matches!(item, Item::None))
    }

    pub fn flag(&self, parameter: &str) -> Result<bool> {
        self.given(parameter).map_or(Ok(false), Item::to_flag)
    }

    pub fn dtype(&self) -> Result<Option<Scalar>> {
        self.given("dtype").map(Item::to_dtype).transpose()
    }

    /// The argument `a`.
    pub fn array(&self, trace: &mut Trace) -> Result<Array> {
        trace.array(self.item("a"))
    }

    /// Refuses any text for this parameter but these.
    pub fn allow(&self, parameter: &str, texts: &[&str]) -> Result<()> {
        match self.given(parameter) {
            None => Ok(()),
            Some(Item::Text(text)) if texts.contains(&text.as_str()) => Ok(()),
            Some(_) => Err(unsupported(format!("`{}` with this `{parameter}=`", self.name))),
        }
    }
}

impl Trace {
    /// Calls `numpy.NAME`, or `scipy.NAME` for one of `special`. A method or an attribute takes its array first.
    pub fn call(&mut self, name: &str, args: &[Item], keywords: &[(String, Item)], span: &Span) -> Result {
        self.span = span.clone();
        self.apply_with(name, args, keywords).map_err(|refusal| refusal.at(span))
    }

    /// One step of another function's meaning.
    pub(super) fn apply(&mut self, name: &str, args: &[&Item]) -> Result {
        self.apply_with(name, &args.iter().copied().cloned().collect::<Vec<_>>(), &[])
    }

    pub(super) fn apply_with(&mut self, name: &str, args: &[Item], keywords: &[(String, Item)]) -> Result {
        let key = format!("{name}{args:?}{keywords:?}");
        if let Some(known) = self.known.get(&key) {
            return Ok(known.clone());
        }
        let bind = |parameters| Call::bind(name, parameters, args, keywords);
        let result = match (FUNCTIONS.get(name), promotion::dtype_named(name)) {
            (Some(&Function::Ufunc(ufunc)), _) => {
                let call = bind(["x | !out dtype order", "x y | !out dtype order"][ufunc.inputs - 1])?;
                self.ufunc(ufunc, &[call.item("x").clone(), call.item("y").clone()][..ufunc.inputs], call.dtype()?)
            }
            (Some(&Function::Outer(ufunc)), _) => {
                let call = bind("a b | !out dtype")?;
                let operands = [call.array(self)?, self.array(call.item("b"))?];
                self.ufunc_outer(ufunc, operands, call.dtype()?)
            }
            (Some(&Function::Special(function)), _) => {
                let call = bind(["x | !out", "x y | !out"][function.inputs() - 1])?;
                self.special(function, &[call.item("x").clone(), call.item("y").clone()][..function.inputs()])
            }
            (Some(Function::Other((_, parameters, meaning))), _) => meaning(self, &bind(parameters)?),
            (None, Some(ty)) => self.converted(bind("a")?.item("a"), ty),
            (None, None) if name.starts_with("special.") => Err(unsupported(format!("`scipy.{name}`"))),
            (None, None) => Err(unsupported(format!("`numpy.{name}`"))),
        }?;
        self.known.insert(key, result.clone());
        Ok(result)
    }
}
