//! Lays out a diagnostic with its source lines.

use std::{collections::BTreeMap, iter, ops::Range};

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use kdrv_dialects::{Diagnostic, Span};

/// The files that the diagnostic points into.
pub(crate) fn files(diagnostic: &Diagnostic) -> impl Iterator<Item = &str> {
    let notes = diagnostic.notes.iter().map(|(_, span)| span);
    iter::once(&diagnostic.span).chain(notes).flatten().map(|span| span.file.as_str())
}

pub(crate) fn report(diagnostic: &Diagnostic, sources: &BTreeMap<String, String>, colour: bool) -> String {
    // Unlike a secondary title, a primary one has its control characters replaced, and these quote the user's text.
    let title = |level: Level<'static>, text: &str| Group::with_title(level.primary_title(text.to_owned()));
    let place = diagnostic
        .span
        .as_ref()
        .filter(|span| span.line > 0)
        .map(|span| quote(span, diagnostic.label.as_deref(), sources));
    let mut groups = vec![title(Level::ERROR, &diagnostic.message).elements(place)];
    for (note, span) in &diagnostic.notes {
        groups.push(title(Level::NOTE, note).elements(span.as_ref().map(|span| quote(span, None, sources))));
    }
    groups.extend(diagnostic.help.as_deref().map(|help| title(Level::HELP, help)));

    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    // Each is rendered alone: together they would be padded apart with empty gutter lines.
    groups.into_iter().map(|group| renderer.render(&[group]).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

/// The underlined source, or only its place if the text is not at hand.
fn quote<'a>(span: &'a Span, label: Option<&'a str>, sources: &'a BTreeMap<String, String>) -> Element<'a> {
    match sources.get(&span.file).and_then(|text| Some((text, byte_range(text, span)?))) {
        Some((text, range)) => {
            Snippet::source(text).path(&span.file).annotation(AnnotationKind::Primary.span(range).label(label)).into()
        }
        None => Origin::path(&span.file).line(span.line as usize).char_column(span.column as usize).into(),
    }
}

fn byte_range(text: &str, span: &Span) -> Option<Range<usize>> {
    let start = byte_offset(text, span.line, span.column)?;
    Some(start..byte_offset(text, span.end_line, span.end_column).map_or(start, |end| end.max(start)))
}

fn byte_offset(text: &str, line: u32, column: u32) -> Option<usize> {
    let mut line_starts = iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
    let start = line_starts.nth(line.checked_sub(1)? as usize)?;
    let line = text[start..].lines().next().unwrap_or_default();
    Some(start + line.char_indices().nth(column.saturating_sub(1) as usize).map_or(line.len(), |(at, _)| at))
}
