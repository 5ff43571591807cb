//! The page of `kdrv explain --html`: the source beside each stage, and what each pass changed.

mod diff;
mod history;
mod html;
mod listing;

use std::collections::BTreeMap;

use kdrv_runtime::Device;

use self::history::History;
use super::{Explanation, Note};
use crate::{Error, Program, bug, stack::with_room};

/// Reports with their code, to be laid out as HTML.
#[derive(Default)]
pub struct Page {
    sections: Vec<Section>,
    sources: BTreeMap<String, String>,
}

/// A variant of a kernel, or a function of arrays before it becomes kernels.
struct Section {
    /// Its first line is the title.
    report: String,
    notes: Vec<Note>,
    history: History,
}

impl Page {
    /// Compiles the variant once more, to see it after each step.
    pub fn add_variant(&mut self, explanation: &Explanation) -> Result<(), Error> {
        let Explanation { recipe, entry, arch, notes, .. } = explanation;
        let history = with_room(|| bug::catch(|| History::of_variant(recipe, &entry.facts, *arch)))?;
        self.sections.push(Section { report: explanation.to_string(), notes: notes.clone(), history });
        self.find_sources(|file| recipe.source_text(file));
        Ok(())
    }

    /// Adds the function, and then each of its kernels.
    pub fn add_program(&mut self, program: &Program, device: Option<&Device>) -> Result<(), Error> {
        let history = with_room(|| bug::catch(|| History::of_program(program)))?;
        self.sections.push(Section { report: program.to_string(), notes: Vec::new(), history });
        program.explain_steps(device)?.iter().try_for_each(|step| self.add_variant(step))
    }

    /// Asks for the text of each file that the page should show and does not have.
    pub fn find_sources(&mut self, text_of: impl Fn(&str) -> Option<String>) {
        for file in self.sections.iter().flat_map(|section| section.lines().into_keys()) {
            if !self.sources.contains_key(file) {
                self.sources.extend(text_of(file).map(|text| (file.into(), text)));
            }
        }
    }
}

impl Section {
    /// The lines of each file that it speaks of, in order.
    fn lines(&self) -> BTreeMap<&str, Vec<u32>> {
        let in_code = self.history.stages.iter().flat_map(|(_, listing)| listing).flat_map(|line| &line.places);
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for (file, line) in in_code.chain(self.notes.iter().filter_map(|note| note.place.as_ref())) {
            files.entry(file.as_str()).or_default().push(*line);
        }
        for lines in files.values_mut() {
            lines.sort_unstable();
            lines.dedup();
        }
        files
    }
}
