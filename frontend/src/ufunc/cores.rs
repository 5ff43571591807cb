//! The layout of a generalised ufunc, such as `(m,n),(n)->(m)`.

use std::fmt;
use std::str::FromStr;

/// The last axes of each argument. Those with one number have one extent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cores {
    /// One list for each input.
    pub inputs: Vec<Vec<usize>>,
    /// One list for each output.
    pub outputs: Vec<Vec<usize>>,
}

/// Why a text is no layout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BadCores {
    /// The text.
    Malformed(String),
    /// A name that only outputs have.
    Undefined(String),
}

impl fmt::Display for BadCores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed(text) => write!(f, "bad token in signature {text:?}: write it like \"(m,n),(n)->(m)\""),
            Self::Undefined(name) => write!(f, "undefined output symbols: no input has an axis `{name}`"),
        }
    }
}

impl FromStr for Cores {
    type Err = BadCores;

    fn from_str(text: &str) -> Result<Self, BadCores> {
        let packed: String = text.split_whitespace().collect();
        let sides = packed.split_once("->").and_then(|(inputs, outputs)| groups(inputs).zip(groups(outputs)));
        let (inputs, outputs) = sides.ok_or_else(|| BadCores::Malformed(text.into()))?;
        let known = inputs.concat();
        let number = |name: &&str| {
            known.iter().position(|other| other == name).ok_or_else(|| BadCores::Undefined(name.to_string()))
        };
        let numbered = |side: &[Vec<&str>]| -> Result<_, _> {
            side.iter().map(|names| names.iter().map(number).collect()).collect()
        };
        Ok(Cores { inputs: numbered(&inputs)?, outputs: numbered(&outputs)? })
    }
}

/// One or more lists of names in brackets. Any list may end with a comma.
fn groups(side: &str) -> Option<Vec<Vec<&str>>> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_numeric()) && name.chars().all(|c| c == '_' || c.is_alphanumeric())
    };
    let inner = side.strip_suffix(',').unwrap_or(side).strip_prefix('(')?.strip_suffix(')')?;
    let lists = inner.split("),(").map(|list| list.split_terminator(',').map(|name| is_name(name).then_some(name)));
    lists.map(Iterator::collect).collect()
}
