//! Python's rules for matching the arguments of a call to parameters.

use crate::syntax::{FunctionDef, Name, Parameter, ParameterKind};

/// What one parameter receives.
pub enum Argument<T> {
    Given(T),
    /// The values of `*args`.
    Rest(Vec<T>),
    Default,
}

/// One argument for each parameter of `def`, or what is wrong with the call.
pub fn bind<T>(def: &FunctionDef, positional: Vec<T>, keywords: Vec<(Name, T)>) -> Result<Vec<Argument<T>>, String> {
    let (function, given) = (&def.name, positional.len());
    let mut positional = positional.into_iter();
    let mut bound = Vec::new();
    for parameter in &def.parameters {
        bound.push(match parameter.kind {
            ParameterKind::PositionalOnly | ParameterKind::Ordinary => positional.next().map(Argument::Given),
            ParameterKind::Rest => Some(Argument::Rest(positional.by_ref().collect())),
            ParameterKind::KeywordOnly => None,
            ParameterKind::Keywords => {
                return Err(format!("`{function}` has a `**` parameter, which is not supported"));
            }
        });
    }
    if positional.len() > 0 {
        let wanted = counted(given - positional.len(), "argument");
        return Err(format!("`{function}` takes {wanted}, but is given {given}"));
    }
    for (name, value) in keywords {
        let is_named =
            |p: &Parameter| p.name == name && matches!(p.kind, ParameterKind::Ordinary | ParameterKind::KeywordOnly);
        let position = def.parameters.iter().position(is_named);
        let position = position.ok_or_else(|| format!("`{function}` has no keyword parameter `{name}`"))?;
        if bound[position].replace(Argument::Given(value)).is_some() {
            return Err(format!("`{function}` is given `{name}` twice"));
        }
    }
    let filled = def.parameters.iter().zip(bound).map(|(parameter, argument)| {
        let argument = argument.or(parameter.default.as_ref().map(|_| Argument::Default));
        argument.ok_or_else(|| format!("`{function}` is given no value for `{}`", parameter.name))
    });
    filled.collect()
}

/// "1 argument", "2 arguments".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
