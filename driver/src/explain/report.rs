//! Lays an explanation out as text.

use std::fmt;

use kdrv_runtime::Facts;

use super::{
    Explanation, Note,
    occupancy::Occupancy,
    words::{self, counted},
};

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { entry, arch, .. } = self;
        let parameters: Vec<_> = words::parameters(entry).map(|(name, ty)| format!("{name}: {ty}")).collect();
        let which = if entry.facts == Facts::default() { "general" } else { "tuned" };
        let title = format!("{}({}): the {which} variant for {arch}", entry.name, parameters.join(", "));
        writeln!(f, "{}", printable_line(&title))?;
        self.caveats.iter().try_for_each(|caveat| writeln!(f, "{caveat}"))?;

        section(f, "Assumes", words::assumptions(entry))?;
        section(f, "Launch", words::launch(entry.rule, self.launch))?;
        if self.notes.is_empty() {
            section(f, "Source", vec!["no pass has anything to report, and no hidden cost was found".into()])?;
        }
        let file = |note: &Note| note.place.as_ref().map(|(file, _)| file.clone());
        for notes in self.notes.chunk_by(|a, b| file(a) == file(b)) {
            let title = file(&notes[0]).map_or("Source".into(), |file| format!("Source: {file}"));
            section(f, &title, self.annotated(notes))?;
        }
        let source = self.resources.as_ref().map_or(String::new(), |known| format!(", from {}", known.source));
        section(f, &format!("Resources{source}"), self.resource_lines())
    }
}

fn section(f: &mut fmt::Formatter<'_>, title: &str, lines: Vec<String>) -> fmt::Result {
    writeln!(f, "\n{}", printable_line(title))?;
    lines.iter().try_for_each(|line| writeln!(f, "  {}", printable_line(line).trim_end()))
}

fn printable_line(text: &str) -> String {
    text.chars().map(printable).collect()
}

/// The user's text must not steer a terminal, or reorder what it shows.
pub(super) fn printable(c: char) -> char {
    match c {
        '\t' | '\n' => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    }
}

impl Explanation {
    /// The lines of one file that have notes, each above its own.
    fn annotated(&self, notes: &[Note]) -> Vec<String> {
        let width = notes.last().and_then(|note| note.place.as_ref()).map_or(0, |(_, line)| line.to_string().len());
        let mut lines = Vec::new();
        for notes in notes.chunk_by(|a, b| a.place == b.place) {
            if let Some((file, line)) = &notes[0].place {
                let text = self.sources.get(file).and_then(|text| text.lines().nth(*line as usize - 1));
                lines.push(format!("{line:width$} | {}", text.unwrap_or_default().trim()));
            }
            for note @ Note { message, help, .. } in notes {
                lines.push(format!("{:width$} = {}: {message}", "", note.label()));
                lines.extend(help.iter().map(|help| format!("{:width$}   help: {help}", "")));
            }
        }
        lines
    }

    fn resource_lines(&self) -> Vec<String> {
        let (fixed, dynamic) = (self.entry.needs.shared_bytes, self.launch.shared_bytes);
        let shared_bytes = u64::from(fixed) + u64::from(dynamic);
        let shared = match (shared_bytes, dynamic) {
            (0, _) => "shared memory: none".into(),
            (_, 0) => format!("shared memory: {} a block", counted(fixed, "byte")),
            _ => format!("shared memory: {} a block, {dynamic} of them dynamic", counted(shared_bytes, "byte")),
        };
        let known = match &self.resources {
            Ok(known) => known,
            Err(why) => return vec![shared, format!("registers, spills and occupancy are not known: {why}")],
        };
        let spills = match (known.spills, known.local_bytes) {
            (Some((0, 0)), _) | (None, 0) => "none".into(),
            (Some((stores, loads)), _) => format!("{stores} bytes stored and {loads} loaded; keep fewer values alive"),
            (None, _) => "the driver counts any as local memory".into(),
        };
        let mut lines = vec![format!("registers: {} a thread", known.registers), format!("spills: {spills}")];
        lines.extend((known.local_bytes > 0).then(|| format!("local memory: {} bytes a thread", known.local_bytes)));
        lines.push(shared);
        if let Some(block) = words::physical_block(self.entry.rule, self.launch) {
            let occupancy = Occupancy::of(self.arch, block.iter().product(), known.registers, shared_bytes);
            lines.push(format!("occupancy: {occupancy}"));
        }
        lines
    }
}

impl fmt::Display for Occupancy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { blocks, warps, most_warps, limit } = *self;
        if blocks == 0 {
            return write!(f, "0%: the launch would fail, as a multiprocessor lacks the {limit} for one block");
        }
        let (share, blocks) = (100 * warps / most_warps, counted(blocks, "block"));
        write!(f, "{share}%: a multiprocessor holds {blocks}, or {warps} of its {most_warps} warps")?;
        if warps < most_warps { write!(f, ", limited by {limit}") } else { Ok(()) }
    }
}
