//! Lays a page out. It is plain HTML that reads well by itself, which its style and its script then improve.
//!
//! Nothing has an `id`, and the style and the script hold none of the user's text, which all goes through `Text`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::{self, Formatter, Write},
};

use super::{
    Page, Section,
    diff::{Change, Hunk},
    listing::Line,
};
use crate::explain::report::printable;

/// Lines of the source that are no further apart than this are shown with those between them.
const NEAR: usize = 12;

/// A browser must fetch nothing for the page.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

impl Page {
    /// A whole file.
    pub fn document(&self, title: &str) -> String {
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
             <meta name=\"viewport\" content=\"width=device-width\">\n\
             <meta name=\"color-scheme\" content=\"light dark\">\n\
             <title>kdrv explain {}</title>\n<body>\n{self}</body>\n</html>\n",
            Text(title)
        )
    }
}

/// One element, for a notebook.
impl fmt::Display for Page {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        // A notebook would read the `$` of PTX as mathematics.
        writeln!(f, "<div class=\"kdrv-explain tex2jax_ignore mathjax_ignore\">")?;
        writeln!(f, "<style>\n{}</style>", include_str!("page.css"))?;
        self.sections.iter().try_for_each(|section| Layout::new(section).write(f, &self.sources))?;
        writeln!(f, "<script>\n{}</script>\n</div>", include_str!("page.js"))
    }
}

struct Layout<'a> {
    section: &'a Section,
    /// A place is written as its file's position here, a colon, and its line.
    files: Vec<(&'a str, Vec<u32>)>,
}

impl<'a> Layout<'a> {
    fn new(section: &'a Section) -> Self {
        Self { section, files: section.lines().into_iter().collect() }
    }

    fn write(&self, f: &mut Formatter<'_>, sources: &BTreeMap<String, String>) -> fmt::Result {
        let Section { report, history, .. } = self.section;
        let (title, report) = report.split_once('\n').unwrap_or((report, ""));
        // The heading stays out of a notebook's table of contents.
        writeln!(f, "<div class=\"kdrv-section\">\n<h3 class=\"jp-toc-ignore\">{}</h3>", Text(title))?;
        write!(f, "<details class=\"kdrv-report\" open><summary>Report</summary><pre>")?;
        report.trim_matches('\n').lines().try_for_each(|line| writeln!(f, "{}", Text(line)))?;
        writeln!(f, "</pre></details>")?;
        if let Some(why) = &history.shortfall {
            writeln!(f, "<p>There is no LLVM IR or PTX: {}</p>", Text(why))?;
        }
        if history.stages.is_empty() {
            return writeln!(f, "</div>");
        }

        writeln!(f, "<div class=\"kdrv-panes\">\n<div class=\"kdrv-source\">")?;
        for (position, (file, _)) in self.files.iter().enumerate() {
            self.source(f, position, sources.get(*file))?;
        }
        writeln!(f, "</div>\n<div class=\"kdrv-code\">")?;
        for (stage, lines) in &history.stages {
            write!(f, "<details data-kind=\"Stage\" data-name=\"{stage}\"><summary>Stage {stage}</summary><pre>")?;
            lines.iter().try_for_each(|line| self.code(f, line, "span", ""))?;
            writeln!(f, "</pre></details>")?;
        }
        let (idle, active): (Vec<_>, Vec<_>) = history.passes.iter().partition(|(_, hunks)| hunks.is_empty());
        active.into_iter().try_for_each(|(name, hunks)| self.pass(f, name, hunks))?;
        writeln!(f, "</div>\n</div>")?;
        if !idle.is_empty() {
            let names: Vec<_> = idle.iter().map(|(name, _)| name.as_str()).collect();
            writeln!(f, "<p>Changed nothing: {}</p>", Text(&names.join(", ")))?;
        }
        writeln!(f, "</div>")
    }

    fn source(&self, f: &mut Formatter<'_>, position: usize, text: Option<&String>) -> fmt::Result {
        let (file, used) = &self.files[position];
        let absent = if text.is_some() { "" } else { " (its text is not known)" };
        write!(f, "<p>{}{absent}</p><pre>", Text(file))?;
        let text = text.map(|text| text.replace("\r\n", "\n")).unwrap_or_default();
        let lines: Vec<_> = text.split_terminator(['\n', '\r']).collect();
        let mut previous = None;
        for number in excerpt(used, &lines) {
            if previous.replace(number).is_some_and(|previous| previous + 1 < number) {
                f.write_str(GAP)?;
            }
            let line = Text(lines.get(number - 1).unwrap_or(&""));
            write!(f, "<span data-line=\"{position}:{number}\"><i>{number:4} </i>{line}\n</span>")?;
            let is_here = |(name, line): &(String, u32)| name == file && *line as usize == number;
            for note in self.section.notes.iter().filter(|note| note.place.as_ref().is_some_and(is_here)) {
                write!(f, "<small><b>{}:</b> {}", Text(&note.label()), Text(&note.message))?;
                note.help.iter().try_for_each(|help| write!(f, "\n<b>help:</b> {}", Text(help)))?;
                write!(f, "\n</small>")?;
            }
        }
        writeln!(f, "</pre>")
    }

    fn pass(&self, f: &mut Formatter<'_>, name: &str, hunks: &[Hunk]) -> fmt::Result {
        let count = |wanted| hunks.iter().flatten().filter(|(change, _)| *change == wanted).count();
        let (name, added, removed) = (Text(name), count(Change::Added), count(Change::Removed));
        write!(f, "<details data-kind=\"Pass\" data-name=\"{name}\">")?;
        write!(f, "<summary>Pass {name}: +{added} −{removed}</summary><pre>")?;
        for (position, hunk) in hunks.iter().enumerate() {
            f.write_str(if position > 0 { GAP } else { "" })?;
            hunk.iter().try_for_each(|(change, line)| match change {
                Change::Kept => self.code(f, line, "span", "  "),
                Change::Removed => self.code(f, line, "del", "- "),
                Change::Added => self.code(f, line, "ins", "+ "),
            })?;
        }
        writeln!(f, "</pre></details>")
    }

    /// The margin has the number of the line that it came from.
    fn code(&self, f: &mut Formatter<'_>, Line { text, places }: &Line, tag: &str, sign: &str) -> fmt::Result {
        let position = |file| self.files.iter().position(|(known, _)| *known == file);
        let keys: Vec<_> =
            places.iter().filter_map(|(file, line)| Some(format!("{}:{line}", position(file.as_str())?))).collect();
        let at = if keys.is_empty() { String::new() } else { format!(" data-at=\"{}\"", keys.join(" ")) };
        let number = places.first().map(|(_, line)| line.to_string()).unwrap_or_default();
        write!(f, "<{tag}{at}><i>{number:>4} </i>{sign}{}\n</{tag}>", Text(text))
    }
}

const GAP: &str = "<span><i>   ⋮ </i>\n</span>";

/// The numbers of the `used` lines, and of those that make them read as functions: decorators, and the rest of a body.
fn excerpt(used: &[u32], lines: &[&str]) -> BTreeSet<usize> {
    let text = |number: usize| number.checked_sub(1).and_then(|index| lines.get(index)).copied().unwrap_or_default();
    let mut shown = BTreeSet::new();
    for run in used.chunk_by(|a, b| (b - a) as usize <= NEAR) {
        let (first, last) = (run[0] as usize, run[run.len() - 1] as usize);
        shown.extend((1..first).rev().take_while(|&number| text(number).trim_start().starts_with('@')));
        shown.extend(first..=last);
        shown.extend((last + 1..last + NEAR).take_while(|&number| text(number).starts_with([' ', '\t'])));
    }
    shown
}

/// One line of text, safe in an element or in a quoted attribute.
struct Text<'a>(&'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '&' => f.write_str("&amp;"),
            '"' => f.write_str("&quot;"),
            '\t' => f.write_char(c),
            _ => f.write_char(printable(c)),
        })
    }
}
