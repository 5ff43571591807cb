//! Edits text by tokens, phrases and statements, so that most results get past the parser.
//!
//! Each line of a dictionary is one of:
//! - `words: a b c`: tokens that may stand for each other;
//! - `phrase: abs($)`: an expression, where each `$` is one from the input;
//! - `statement: if $:\n    pass`: the same for a statement.
//!
//! In the last two, `` `a b c` `` stands for one of its words.

use std::ops::Range;

use fastrand::Rng;

const NUMBERS: &str = "0 0 1 1 2 3 4 5 7 8 16 31 32 33 63 64 65 255 256 1024 1025 65536 -1 -2 2147483647 2147483648 \
                       -2147483648 4294967295 4294967296 4611686018427387904 9223372036854775807 \
                       -9223372036854775808 18446744073709551615 170141183460469231731687303715884105727 0.5 1.0e308";

/// `None` leaves the input to libFuzzer, which edits bytes.
pub fn mutate(input: &[u8], dictionary: &str, seed: u32) -> Option<String> {
    let (text, rng) = (Text::new(input)?, &mut Rng::with_seed(seed.into()));
    let leave_to_bytes = rng.u8(..16) == 0;
    (0..8).filter(|_| !leave_to_bytes).find_map(|_| edit(&text, dictionary, rng).filter(|new| new != text.whole))
}

/// Puts a part of `other` in `input`.
pub fn cross(input: &[u8], other: &[u8], seed: u32) -> Option<String> {
    let (text, other, rng) = (Text::new(input)?, Text::new(other)?, &mut Rng::with_seed(seed.into()));
    let renamed = |part: &str, rng: &mut Rng| {
        let part = Text::new(part.as_bytes())?;
        let is_variable = |word: &str| word.starts_with('%') || (word.len() <= 3 && is_name(word) && !is_keyword(word));
        let mut rename = |token: &Range<usize>| match &part.whole[token.clone()] {
            word if is_variable(word) && !text.whole.contains(word) => {
                text.token(rng, is_variable).map_or(word, |own| &text.whole[own])
            }
            word => word,
        };
        Some(part.tokens.iter().map(&mut rename).collect::<String>())
    };
    match rng.u8(..3) {
        0 => Some(text.replace(text.phrase(rng)?, &renamed(&other.whole[other.phrase(rng)?], rng)?)),
        1 => text.insert_statement(&renamed(&other.whole[other.statement(rng)?], rng)?, rng),
        _ => text.swap_token(&other, rng),
    }
}

/// Gives the length, which is 0 if the text does not fit.
pub fn put(text: &str, out: &mut [u8]) -> usize {
    out.get_mut(..text.len()).map(|out| out.copy_from_slice(text.as_bytes())).map_or(0, |()| text.len())
}

fn edit(text: &Text<'_>, dictionary: &str, rng: &mut Rng) -> Option<String> {
    let entries = |kind: &'static str| dictionary.lines().filter_map(move |line| line.strip_prefix(kind));
    match rng.u8(..20) {
        0..3 => {
            let number = text.token(rng, |word| word.starts_with(|c: char| c.is_ascii_digit()))?;
            Some(text.replace_some(number, pick(NUMBERS.split(' '), rng)?, rng))
        }
        3..8 => {
            let token = text.token(rng, |word| entries("words: ").any(|kin| kin.split(' ').any(|own| own == word)))?;
            let has_token = |kin: &&str| kin.split(' ').any(|word| word == &text.whole[token.clone()]);
            let word = pick(pick(entries("words: ").filter(has_token), rng)?.split(' '), rng)?;
            Some(text.replace_some(token, word, rng))
        }
        8..10 => text.swap_token(text, rng),
        10 => Some(text.replace(text.phrase(rng)?, &text.whole[text.phrase(rng)?])),
        11..14 => {
            let (place, form) = (text.phrase(rng)?, &choose_words(pick(entries("phrase: "), rng)?, rng)?);
            let Some((before, after)) = form.split_once('$') else { return Some(text.replace(place, form)) };
            let (after, depth) = (text.fill(after, rng)?, times(rng));
            let phrase = [&before.repeat(depth), &text.whole[place.clone()], &after.repeat(depth)].concat();
            Some(text.replace(place, &phrase))
        }
        14..16 => text.insert_statement(&text.fill(pick(entries("statement: "), rng)?, rng)?, rng),
        16 => text.insert_statement(&text.whole[text.statement(rng)?], rng),
        17 => Some(text.replace(text.statement(rng)?, "")),
        18 => {
            let statement = text.statement(rng)?;
            Some(text.replace(statement.clone(), &text.whole[statement].repeat(1 + times(rng))))
        }
        _ => {
            let item = text.item(rng)?;
            let copies = if rng.bool() { 0 } else { 1 + times(rng) };
            Some(text.replace(item.clone(), &text.whole[item].repeat(copies)))
        }
    }
}

fn choose_words(form: &str, rng: &mut Rng) -> Option<String> {
    let part = |(count, part): (usize, _)| if count % 2 == 0 { Some(part) } else { pick(str::split(part, ' '), rng) };
    form.split('`').enumerate().map(part).collect()
}

/// Mostly once, but often enough to find what grows faster than its input.
fn times(rng: &mut Rng) -> usize {
    if rng.u8(..12) == 0 { rng.usize(2..80) } else { 1 }
}

fn pick<T>(items: impl Iterator<Item = T>, rng: &mut Rng) -> Option<T> {
    rng.choice(items.collect::<Vec<_>>())
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

fn is_keyword(word: &str) -> bool {
    matches!(
        word,
        "and" | "as" | "def" | "elif" | "else" | "for" | "if" | "in" | "is" | "not" | "or" | "return" | "while"
    )
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

struct Text<'a> {
    whole: &'a str,
    /// Words, runs of operators, and single characters, which cover the text.
    tokens: Vec<Range<usize>>,
}

impl<'a> Text<'a> {
    fn new(input: &'a [u8]) -> Option<Self> {
        let whole = str::from_utf8(input).ok()?;
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let is_operator = |c: char| matches!(c, '+' | '-' | '*' | '/' | '=' | '&' | '|');
        let (mut tokens, mut previous) = (Vec::<Range<usize>>::new(), '\n');
        for (at, c) in whole.char_indices() {
            let continues = (is_word(c) && (is_word(previous) || previous == '%'))
                || (c == '-' && previous.is_alphabetic())
                || (c.is_alphabetic() && previous == '-' && whole[..at - 1].ends_with(char::is_alphabetic))
                || (is_operator(c) && is_operator(previous))
                || (c == ' ' && previous == ' ');
            match tokens.last_mut() {
                Some(last) if continues => last.end += c.len_utf8(),
                _ => tokens.push(at..at + c.len_utf8()),
            }
            previous = c;
        }
        Some(Self { whole, tokens })
    }

    fn word(&self, position: usize) -> &'a str {
        self.tokens.get(position).map_or("", |token| &self.whole[token.clone()])
    }

    /// A position in `tokens`. Imports come before the first `@`, and are seldom worth an edit.
    fn position(&self, rng: &mut Rng, wanted: impl Fn(usize) -> bool) -> Option<usize> {
        let code = (0..self.tokens.len()).position(|at| self.word(at) == "@").filter(|_| rng.u8(..8) > 0);
        let positions = code.unwrap_or(0)..self.tokens.len();
        (0..200).filter_map(|_| rng.choice(positions.clone())).find(|&at| wanted(at))
    }

    fn token(&self, rng: &mut Rng, wanted: impl Fn(&str) -> bool) -> Option<Range<usize>> {
        self.position(rng, |at| wanted(self.word(at))).map(|at| self.tokens[at].clone())
    }

    /// A name, number or bracket, with the attributes, calls and subscripts that follow it.
    fn phrase(&self, rng: &mut Rng) -> Option<Range<usize>> {
        let starts = |at: usize| {
            let word = self.word(at);
            let line = self.whole[..self.tokens[at].start].rsplit('\n').next().unwrap_or_default();
            (word.starts_with(|c: char| c.is_alphanumeric() || "%([{".contains(c)) && !is_keyword(word))
                && (line.ends_with([' ', '(', '[', ':']) && !line.trim().is_empty())
                && !line.starts_with("def ")
                && !line.starts_with("@cuda.jit")
        };
        let first = self.position(rng, starts)?;
        let (mut end, mut depth) = (first, 0usize);
        while end < self.tokens.len() {
            match self.word(end) {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" if depth > 0 => depth -= 1,
                word if depth > 0 || end == first || word == "." || self.word(end - 1) == "." => {}
                _ => break,
            }
            end += 1;
        }
        Some(self.tokens[first].start..self.tokens[end - 1].end)
    }

    /// A comma, with the item of a list that follows it.
    fn item(&self, rng: &mut Rng) -> Option<Range<usize>> {
        let start = self.token(rng, |word| word == ",")?.start;
        let mut depth = 0;
        let length = self.whole[start + 1..].find(|c| {
            depth += i32::from("([{<".contains(c)) - i32::from(")]}>".contains(c));
            depth < 0 || (depth == 0 && matches!(c, ',' | '\n'))
        });
        Some(start..length.map_or(self.whole.len(), |length| start + 1 + length))
    }

    /// An indented line, with the block below it and the brace that closes that.
    fn statement(&self, rng: &mut Rng) -> Option<Range<usize>> {
        let opens = |at: usize| at > 0 && self.word(at - 1) == "\n" && self.word(at).starts_with(' ');
        let start = self.tokens[self.position(rng, |at| opens(at) && self.word(at + 1) != "}")?].start;
        let mut lines = self.whole[start..].split_inclusive('\n');
        let first = lines.next()?;
        let belongs = |line: &&str| {
            indent(line) > indent(first) || (indent(line) == indent(first) && line.trim_start().starts_with(['}', '^']))
        };
        Some(start..start + first.len() + lines.take_while(belongs).map(str::len).sum::<usize>())
    }

    fn replace(&self, place: Range<usize>, new: &str) -> String {
        [&self.whole[..place.start], new, &self.whole[place.end..]].concat()
    }

    /// Replaces a token there, in its line or everywhere: a type must often change in several places at once.
    fn replace_some(&self, place: Range<usize>, new: &str, rng: &mut Rng) -> String {
        let reach = match rng.u8(..4) {
            0 => 0..self.whole.len(),
            1 => {
                let end = self.whole[place.end..].find('\n').map_or(self.whole.len(), |length| place.end + length);
                self.whole[..place.start].rfind('\n').unwrap_or(0)..end
            }
            _ => place.clone(),
        };
        let old = &self.whole[place];
        let word = |token: &Range<usize>| match &self.whole[token.clone()] {
            word if word == old && reach.contains(&token.start) => new,
            word => word,
        };
        self.tokens.iter().map(word).collect()
    }

    /// Replaces a word by one of `other` that follows the same two tokens, or by another value of MLIR.
    fn swap_token(&self, other: &Text<'_>, rng: &mut Rng) -> Option<String> {
        let at = self.position(rng, |at| at >= 2 && (is_name(self.word(at)) || self.word(at).starts_with('%')))?;
        let is_value = self.word(at).starts_with('%');
        let fits = |&own: &usize| match is_value {
            true => other.word(own).starts_with('%') && own < at && at - own < 300,
            false => is_name(other.word(own)) && (1..=2).all(|back| other.word(own - back) == self.word(at - back)),
        };
        let new = pick((2..other.tokens.len()).filter(fits).filter(|&own| other.word(own) != self.word(at)), rng)?;
        Some(self.replace(self.tokens[at].clone(), other.word(new)))
    }

    /// Puts `statement` before or after one of this text's, at its depth.
    fn insert_statement(&self, statement: &str, rng: &mut Rng) -> Option<String> {
        let place = self.statement(rng)?;
        let margin = " ".repeat(indent(&self.whole[place.clone()]));
        let moved = |line: &str| format!("{margin}{}\n", &line[indent(line).min(indent(statement))..]);
        let at = if rng.bool() { place.start } else { place.end };
        Some(self.replace(at..at, &statement.lines().map(moved).collect::<String>()))
    }

    /// A dictionary's entry, with a phrase for each `$`.
    fn fill(&self, form: &str, rng: &mut Rng) -> Option<String> {
        let form = choose_words(form, rng)?.replace("\\n", "\n");
        let mut parts = form.split('$');
        let first = parts.next()?.to_owned();
        parts.try_fold(first, |text, part| Some(text + &self.whole[self.phrase(rng)?] + part))
    }
}
