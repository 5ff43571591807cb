//! A parsed file, and places in it.

use std::sync::{Arc, OnceLock};

use kdrv_dialects::{Diagnostic, Span};

use crate::syntax::{self, FunctionDef, Range, Stmt, walk};

/// A Python file and its syntax tree.
pub struct Source {
    name: String,
    text: String,
    line_starts: Vec<u32>,
    pub(crate) body: Vec<Stmt>,
    lambdas: OnceLock<Vec<Arc<FunctionDef>>>,
}

impl Source {
    /// Parses `text`. Diagnostics and locations call the file `name`.
    pub fn parse(name: &str, text: &str) -> Result<Arc<Self>, Diagnostic> {
        const MAX_BYTES: usize = 16 << 20;
        if text.len() > MAX_BYTES {
            return Err(Diagnostic::new(format!("`{name}` is over 16 MiB, the limit for a file of kernels")));
        }
        let bytes = text.as_bytes();
        let ends_line = |at: usize| bytes[at] == b'\n' || (bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'));
        let later_lines = (0..bytes.len()).filter(|at| ends_line(*at)).map(|at| at as u32 + 1);
        let line_starts = [0].into_iter().chain(later_lines).collect();
        let mut source =
            Self { name: name.into(), text: text.into(), line_starts, body: Vec::new(), lambdas: OnceLock::new() };
        match syntax::parse(text) {
            Ok(body) => source.body = body,
            Err((message, range)) => return Err(source.error(range, format!("invalid syntax: {message}"))),
        }
        Ok(Arc::new(source))
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The whole file.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn snippet(&self, range: Range) -> &str {
        self.text.get(range.start as usize..range.end as usize).unwrap_or_default()
    }

    /// The line and the column in characters, both from 1.
    fn position(&self, offset: u32) -> (u32, u32) {
        let line = self.line_starts.partition_point(|start| *start <= offset);
        let before = self.snippet(Range { start: self.line_starts[line - 1], end: offset });
        (line as u32, before.chars().count() as u32 + 1)
    }

    pub(crate) fn span(&self, range: Range) -> Span {
        let ((line, column), (end_line, end_column)) = (self.position(range.start), self.position(range.end));
        Span { file: self.name.clone(), line, column, end_line, end_column }
    }

    pub(crate) fn error(&self, range: Range, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).at(self.span(range))
    }

    /// The one function called `name` that starts on `line`, where its decorators count.
    ///
    /// A line may hold several lambdas. `inside`, a line and a byte column from 0 in the body, tells them apart.
    pub(crate) fn function(&self, name: &str, line: u32, inside: Option<(u32, u32)>) -> Option<Arc<FunctionDef>> {
        let mut found = match name {
            "<lambda>" => self.lambdas.get_or_init(|| syntax::lambdas(&self.text)).iter().collect(),
            _ => walk::functions(&self.body),
        };
        found.retain(|def| *def.name == *name && self.position(def.range.start).0 == line);
        if found.len() > 1 {
            let (line, column) = inside?;
            let offset = self.line_starts.get(line.checked_sub(1)? as usize)?.checked_add(column)?;
            found.retain(|def| def.body.iter().any(|stmt| (stmt.range.start..stmt.range.end).contains(&offset)));
        }
        found.into_iter().max_by_key(|def| def.range.start).cloned()
    }
}
