//! Parts the printed code of a stage from what it says about places in the source.

use crate::Stage;

/// A file, and a line counted from 1.
pub(crate) type Place = (String, u32);

/// The text of a stage with no trace of where its source was.
pub(crate) fn without_places(stage: Stage, text: &str) -> String {
    let mut ids = Vec::new();
    let clean = |line: &str| match stage {
        Stage::Llvm => (!line.starts_with('!') || !line.contains(" !DI")).then(|| split_debug_id(line).0),
        Stage::Ptx => (!matches!(line.split_whitespace().next(), Some(".file" | ".loc"))).then(|| line.into()),
        _ => Some(without_recorded_places(&split_locations(line).0, &mut ids)),
    };
    text.lines().filter_map(clean).map(|line| line + "\n").collect()
}

/// A line of MLIR without its `loc(...)`s, and the places in them: a callee's before its caller's.
pub(crate) fn split_locations(line: &str) -> (String, Vec<Place>) {
    let (mut code, mut places, mut depth, mut rest) = (String::new(), Vec::new(), 0, line);
    while !rest.is_empty() {
        if let Some(inside) = rest.strip_prefix(" loc(").filter(|_| depth == 0) {
            (depth, rest) = (1, inside);
            continue;
        }
        let token;
        (token, rest) = next_token(rest);
        match token {
            _ if depth == 0 => code += token,
            "(" => depth += 1,
            ")" => depth -= 1,
            _ if token.starts_with('"') => {
                let line = rest.strip_prefix(':').and_then(leading_number).filter(|&line| line > 0);
                places.extend(line.map(|line| (unquoted(token), line)));
            }
            _ => {}
        }
    }
    (code, places)
}

/// A line of LLVM IR without its `!dbg`, and the number of the node that this names.
pub(crate) fn split_debug_id(line: &str) -> (String, Option<u32>) {
    match line.rsplit_once(" !dbg !").filter(|(_, after)| !after.contains('"')) {
        Some((before, after)) => {
            let rest = after.trim_start_matches(|c: char| c.is_ascii_digit());
            (format!("{}{rest}", before.trim_end_matches(',')), leading_number(after))
        }
        None => (line.into(), None),
    }
}

pub(crate) fn leading_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Attributes hold places too: those of an entry's faults and of a plan's checks and steps, whose values become `_`,
/// and that of a shared array, which is its `id` and becomes its position among the `ids`.
fn without_recorded_places(line: &str, ids: &mut Vec<String>) -> String {
    let (mut kept, mut rest) = (String::new(), line);
    while !rest.is_empty() {
        let token;
        (token, rest) = next_token(rest);
        match kept.strip_suffix(" = ").and_then(|before| before.rsplit([' ', '{']).next()) {
            Some("file" | "line" | "place" | "summary") => {
                kept.push('_');
                rest = rest.trim_start_matches(|c: char| c.is_ascii_digit());
            }
            Some("id") if token.starts_with('"') => {
                let known = ids.iter().position(|id| id == token);
                kept += &known.unwrap_or(ids.len()).to_string();
                ids.extend(known.is_none().then(|| token.into()));
            }
            _ => kept += token,
        }
    }
    kept
}

/// A whole string, or else one character. MLIR prints a quote within a string as `\22`.
fn next_token(text: &str) -> (&str, &str) {
    let length = match text.strip_prefix('"') {
        Some(inside) => inside.find('"').map_or(text.len(), |end| end + 2),
        None => text.chars().next().map_or(0, char::len_utf8),
    };
    text.split_at(length)
}

fn unquoted(string: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), string.trim_matches('"'));
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let byte = escape.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.unwrap_or(b'\\'));
        rest = escape.get(if byte.is_some() { 2 } else { 1 }..).unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}
