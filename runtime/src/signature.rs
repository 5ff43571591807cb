//! A kernel's argument types, and Numba's spelling of them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{ArgType, ArrayType, Error, Layout, Result, Scalar};

/// The types of a kernel's arguments.
///
/// ```
/// let signature: kdrv_runtime::Signature = "(f4, f4[::1], i4[:,:])".parse()?;
/// assert_eq!(signature.to_string(), "void(float32, float32[::1], int32[:, :])");
/// # Ok::<(), kdrv_runtime::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Signature {
    /// One type for each argument, in order.
    pub args: Vec<ArgType>,
}

impl Signature {
    /// The types of the array arguments, in order.
    pub fn arrays(&self) -> impl Iterator<Item = &ArrayType> {
        self.args.iter().filter_map(|arg| match arg {
            ArgType::Array(array) => Some(array),
            ArgType::Scalar(_) => None,
        })
    }

    /// Reads a device function's signature, which may name a result: `float32(float32, int32)`.
    #[doc(hidden)]
    pub fn parse_with_result(text: &str) -> Result<(Signature, Option<ArgType>)> {
        parse_signature(text.trim())
            .map_err(|why| Error::Signature(format!("cannot read the signature `{}`: {why}", text.trim())))
    }
}

impl FromStr for Signature {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Signature::parse_with_result(text)? {
            (signature, None) => Ok(signature),
            (signature, Some(result)) => {
                Err(Error::Signature(format!("a kernel returns nothing, not `{result}`: write `{signature}`")))
            }
        }
    }
}

impl FromStr for ArgType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_type(text).map_err(|why| Error::Signature(format!("cannot read the type `{}`: {why}", text.trim())))
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let args: Vec<_> = self.args.iter().map(ArgType::to_string).collect();
        write!(f, "void({})", args.join(", "))
    }
}

impl From<Signature> for String {
    fn from(signature: Signature) -> String {
        signature.to_string()
    }
}

impl TryFrom<String> for Signature {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

fn parse_signature(text: &str) -> Result<(Signature, Option<ArgType>), String> {
    if text.is_empty() {
        return Err("it is empty; a kernel with no arguments is `void()`".into());
    }
    let (result, list) = match outside_brackets(text).find(|&(_, c)| c == '(') {
        Some((open, _)) => (text[..open].trim(), text[open + 1..].strip_suffix(')').ok_or("it must end with `)`")?),
        None => ("", text),
    };
    let result = match unqualified(result) {
        "" | "void" | "none" => None,
        _ => Some(parse_type(result)?),
    };
    let args = split_list(list).into_iter().map(parse_type).collect::<Result<_, _>>()?;
    Ok((Signature { args }, result))
}

fn parse_type(text: &str) -> Result<ArgType, String> {
    let text = text.trim();
    let Some((name, rest)) = text.split_once('[') else {
        return parse_scalar(text).map(ArgType::Scalar);
    };
    let element = parse_scalar(name.trim())?;
    let axes = rest.strip_suffix(']').ok_or_else(|| format!("`{text}` must end with `]`"))?;
    let axes: String = axes.split_whitespace().collect();
    if axes == "()" {
        return Ok(ArgType::Array(ArrayType { element, rank: 0, layout: Layout::C }));
    }
    let axes = split_list(&axes);
    if axes.is_empty() || axes.iter().any(|axis| ![":", "::", "::1"].contains(axis)) {
        return Err(format!("each axis of `{text}` must be `:` or `::1`"));
    }
    let rank = axes.len();
    let layout = match (0..rank).filter(|&axis| axes[axis] == "::1").collect::<Vec<_>>()[..] {
        [] => Layout::Any,
        [axis] if axis == rank - 1 => Layout::C,
        [0] => Layout::F,
        _ => return Err(format!("in `{text}`, `::1` may mark the last axis or the first, and no other")),
    };
    Ok(ArgType::Array(ArrayType { element, rank, layout }))
}

fn parse_scalar(name: &str) -> Result<Scalar, String> {
    Scalar::from_name(unqualified(name)).ok_or_else(|| match name {
        "" => "a type is missing".into(),
        _ => format!("`{name}` is not a type; the types are {}", Scalar::ALL.map(Scalar::name).join(", ")),
    })
}

fn unqualified(name: &str) -> &str {
    name.strip_prefix("types.").unwrap_or(name)
}

/// The items of a comma-separated list, which may end with a comma.
fn split_list(list: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let mut start = 0;
    for (comma, _) in outside_brackets(list).filter(|&(_, c)| c == ',') {
        items.push(&list[start..comma]);
        start = comma + 1;
    }
    if !list[start..].trim().is_empty() {
        items.push(&list[start..]);
    }
    items
}

fn outside_brackets(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0isize;
    text.char_indices().filter(move |&(_, c)| {
        depth += isize::from(c == '[') - isize::from(c == ']');
        depth == 0
    })
}
