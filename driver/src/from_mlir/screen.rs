//! Refuses text that MLIR would crash on, or that stands for far more than it spells.

use std::collections::HashMap;

use kdrv_dialects::{Diagnostic, Span};

/// No stage has a use for these. MLIR recurses over the first two with no limit, and never checks the type of the last.
const UNREAD: [&str; 3] = ["affine_map", "affine_set", "llvm.dependent_libraries"];

/// Aliases of aliases can double with each line.
const MOST_ALIASED_TOKENS: usize = 20_000;

pub(super) fn screen(file: &str, text: &str) -> Result<(), Diagnostic> {
    let mut aliases = Aliases::default();
    // The parser makes room for every result up to the one that is named. Each real one has a type in the text.
    let is_absent_result =
        |token: &&&str| token.strip_prefix('#').and_then(|number| number.parse().ok()) > Some(text.len());
    for (line, text) in (1..).zip(text.lines()) {
        let tokens = tokens(text);
        let fault = if let Some(word) = tokens.iter().find(|token| UNREAD.contains(token)) {
            format!("kdrv does not read `{word}`")
        } else if let Some(result) = tokens.iter().find(is_absent_result) {
            format!("no op here has a result {result}")
        } else if !aliases.read(&tokens) {
            format!("the aliases in this one stand for over {MOST_ALIASED_TOKENS} tokens")
        } else if let Some(ty) = bad_atomic_type(&tokens) {
            format!("`llvm.atomicrmw` takes a signless integer, a float or a pointer, not `{ty}`")
        } else {
            continue;
        };
        let column = 1 + text.chars().take_while(|c| c.is_whitespace()).count() as u32;
        let end_column = 1 + text.chars().count() as u32;
        return Err(Diagnostic::new(fault).at(Span { file: file.into(), line, column, end_line: line, end_column }));
    }
    Ok(())
}

/// The size of each alias so far, with those that it names written out.
#[derive(Default)]
struct Aliases<'t> {
    sizes: HashMap<&'t str, usize>,
    /// The one whose definition goes on, and how much of it is other aliases.
    open: Option<(&'t str, usize)>,
    brackets: usize,
}

impl<'t> Aliases<'t> {
    /// Whether all is well after one more line.
    fn read(&mut self, mut tokens: &[&'t str]) -> bool {
        while let [token, rest @ ..] = tokens {
            if token.starts_with(['#', '!']) && rest.first() == Some(&"=") {
                (self.open, self.brackets) = (Some((*token, 0)), 0);
            } else if let Some((name, aliased)) = &mut self.open {
                let size = self.sizes.get(token).copied().unwrap_or(0);
                *aliased += size;
                if *aliased > MOST_ALIASED_TOKENS {
                    return false;
                }
                *self.sizes.entry(name).or_default() += 1 + size;
                match *token {
                    "(" | "[" | "{" | "<" => self.brackets += 1,
                    ")" | "]" | "}" | ">" => self.brackets = self.brackets.saturating_sub(1),
                    _ => {}
                }
            }
            if rest.is_empty() && self.brackets == 0 && *token != "=" {
                self.open = None;
            }
            tokens = rest;
        }
        true
    }
}

/// Upstream takes any other type of this op for a vector, and reads a shape from it.
fn bad_atomic_type<'t>(tokens: &[&'t str]) -> Option<&'t str> {
    let op = &tokens[tokens.iter().position(|token| token.trim_matches('"') == "llvm.atomicrmw")?..];
    let op = op.split(|token| *token == "loc").next()?;
    let types = op.rsplit(|token| *token == ":").next()?;
    let is_fit = |word: &str| {
        let is_integer = word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok());
        is_integer || ["f16", "bf16", "f32", "f64", "!llvm.ptr", "vector"].contains(&word)
    };
    let is_type = |token: &&str| token.starts_with(|c: char| c.is_alphabetic() || c == '!');
    types.iter().copied().filter(is_type).find(|word| !is_fit(word))
}

/// The words, strings and signs of a line, up to its comment.
fn tokens(line: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), line.trim_start());
    while let Some(first) = rest.chars().next().filter(|_| !rest.starts_with("//")) {
        let after = &rest[first.len_utf8()..];
        let more = if first == '"' {
            let mut escaped = false;
            let closes = |c| {
                let was_escaped = escaped;
                escaped = c == '\\' && !was_escaped;
                c == '"' && !was_escaped
            };
            after.find(closes).map(|quote| quote + 1)
        } else if first.is_alphanumeric() || "_#!%@^".contains(first) {
            after.find(|c: char| !c.is_alphanumeric() && !"_.$".contains(c))
        } else {
            Some(usize::from(rest.starts_with("->")))
        };
        let (token, later) = rest.split_at(first.len_utf8() + more.unwrap_or(after.len()));
        tokens.push(token);
        rest = later.trim_start();
    }
    tokens
}
