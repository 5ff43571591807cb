//! The report of `kdrv explain`: what a GPU runs for a launch, why, and what it costs.
//!
//! The variant is compiled anew for each report, so explaining adds nothing to a launch or to a kernel's variants.

mod occupancy;
mod page;
mod report;
mod resources;
mod words;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kdrv_dialects::{Entry, Span};
use kdrv_runtime::{Device, DeviceKind, Facts, LaunchConfig, LaunchShape, plan::Step};

use crate::{
    Arch, Error, ErrorKind, Kernel, Linkage, Program, Variant, locations::Place, recipe::Recipe, stack::with_room,
    unit::Unit, variant::kernel_removed,
};
pub use page::Page;
use resources::Resources;

const NO_ARGUMENTS: &str = "No arguments were given, so the arrays are taken to be the usual ones.";

/// The report on one variant of a kernel. It is text for people, and its wording may change between releases.
pub struct Explanation {
    recipe: Arc<Recipe>,
    entry: Entry,
    arch: Arch,
    launch: Launch,
    /// In the order of the report.
    notes: Vec<Note>,
    /// Or why they are not known.
    resources: Result<Resources, String>,
    sources: BTreeMap<String, String>,
    /// Why this is not simply the variant of a launch that was seen.
    caveats: Vec<&'static str>,
}

/// As much of a launch as is known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Launch {
    /// The number of blocks.
    pub grid: Option<[u32; 3]>,
    /// The threads of a block.
    pub block: Option<[u32; 3]>,
    /// A block's dynamic shared memory.
    pub shared_bytes: u32,
}

impl Launch {
    fn shape(&self) -> Option<LaunchShape> {
        Some(LaunchShape { grid: self.grid?, block: self.block? })
    }
}

impl From<LaunchConfig> for Launch {
    fn from(LaunchConfig { shape, shared_bytes, .. }: LaunchConfig) -> Self {
        Self { grid: Some(shape.grid), block: Some(shape.block), shared_bytes }
    }
}

/// A remark or a piece of advice.
#[derive(Clone)]
pub(crate) struct Note {
    pub(crate) span: Option<Span>,
    /// Where the span starts.
    place: Option<Place>,
    pub(crate) kind: NoteKind,
    pub(crate) message: String,
    pub(crate) help: Option<String>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum NoteKind {
    /// By the pass of this name.
    Applied(String),
    Declined(String),
    Cost,
}

impl Note {
    fn new(span: Option<Span>, kind: NoteKind, message: String, help: Option<String>) -> Self {
        let span = span.filter(|span| span.line > 0);
        Self { place: span.as_ref().map(|span| (span.file.clone(), span.line)), span, kind, message, help }
    }

    pub(crate) fn label(&self) -> String {
        match &self.kind {
            NoteKind::Applied(pass) => pass.clone(),
            NoteKind::Declined(pass) => format!("{pass} declined"),
            NoteKind::Cost => "cost".into(),
        }
    }

    fn repeats(&self, other: &Self) -> bool {
        (&self.place, &self.kind, &self.message, &self.help) == (&other.place, &other.kind, &other.message, &other.help)
    }
}

/// A kernel, and where it would run.
pub(crate) struct Subject<'a> {
    pub(crate) recipe: &'a Arc<Recipe>,
    pub(crate) linkage: &'a Linkage,
    /// `None` for an architecture that was chosen without regard to any device.
    pub(crate) device: Option<&'a Device>,
}

impl Subject<'_> {
    /// Explains the launch with the usual arrays, and with the usual block and a large grid unless they are given.
    pub(crate) fn explain_usual(&self, launch: Launch) -> Result<Explanation, Error> {
        let block = launch.block.map_or_else(|| with_room(|| self.recipe.usual_block()), Ok)?;
        let launch = Launch { block: Some(block), ..launch };
        let mut facts = Facts::usual(&self.recipe.entry().signature, block);
        if let Some(shape) = launch.shape() {
            shape.validate()?;
            facts = Facts { arrays: facts.arrays, ..Facts::observe(&shape, &[], &[]) };
        }
        let mut explanation = self.explain(self.recipe.class_of(facts), launch)?;
        if !explanation.entry.facts.arrays.is_empty() {
            explanation.caveats.push(NO_ARGUMENTS);
        }
        Ok(explanation)
    }

    pub(crate) fn explain(&self, facts: Facts, launch: Launch) -> Result<Explanation, Error> {
        let explanation = with_room(|| self.compile(facts, launch)).map_err(|error| self.recipe.quote_in(error))?;
        Ok(explanation.with_sources(|file| self.recipe.source_text(file)))
    }

    fn compile(&self, facts: Facts, launch: Launch) -> Result<Explanation, Error> {
        let compiler = &self.recipe.compiler;
        let arch = match self.device {
            Some(device) => Arch::for_device(device.compute_capability())?,
            None => self.recipe.arch,
        };
        let specialized = self.recipe.specialized(&facts, arch)?;
        let tuned = self.recipe.unit(&facts, arch, false)?;
        let mut lowered = Unit::revive(compiler, &tuned.text(), tuned.stage, arch)?;
        lowered.lower_to_gpu(kdrv_passes::Checks::None)?;
        let (_, entry) = lowered.module.entries()?.pop().ok_or_else(kernel_removed)?;
        if launch.shape().is_some_and(|shape| entry.rule.physical(shape).is_none()) && facts != Facts::default() {
            let mut general = self.compile(Facts::default(), launch)?;
            general.caveats.push("The grid is too large for the tuned variant.");
            return Ok(general);
        }

        // Without libdevice there may be no PTX, and all the rest can still be told.
        let ptx = lowered.ptx(compiler);
        let local_bytes = ptx.as_deref().map_or(0, resources::declared_local_bytes);
        let advice = kdrv_passes::advise(&specialized.module, &tuned.module, local_bytes)?;
        let resources = match self.device.filter(|device| device.kind() == DeviceKind::Cuda) {
            Some(gpu) => Variant::compile(self.recipe, self.linkage, gpu, facts).and_then(|it| Resources::of(&it)),
            None => ptx.and_then(|ptx| Resources::assembled(&compiler.toolkit, &ptx, arch, &entry)),
        };
        let resources = match resources {
            Err(error) if error.kind() == ErrorKind::Internal => return Err(error),
            other => other.map_err(|error| reason(&error)),
        };

        let is_simulated = self.device.is_some_and(|device| device.kind().runs_as_written());
        let caveats = is_simulated.then_some("This is what a GPU would run. The simulator runs a kernel as written.");
        let (notes, caveats) = (notes(tuned.context.remarks, advice), caveats.into_iter().collect());
        let recipe = self.recipe.clone();
        Ok(Explanation { recipe, entry, arch, launch, notes, resources, sources: BTreeMap::new(), caveats })
    }
}

impl Program {
    /// Explains each kernel of the steps once, for a large grid and the usual arrays.
    pub(crate) fn explain_steps(&self, device: Option<&Device>) -> Result<Vec<Explanation>, Error> {
        let explain = |(kernel, step): (&Kernel, &Step)| {
            let launch = Launch { block: Some([step.threads, 1, 1]), ..Launch::default() };
            let mut explanation = kernel.explain_usual(device, launch)?;
            explanation.caveats.retain(|caveat| *caveat != NO_ARGUMENTS);
            explanation
                .caveats
                .push("A step is shown for a large grid and the usual arrays, with no dynamic shared memory.");
            Ok(explanation)
        };
        let mut names = BTreeSet::new();
        self.kernels()
            .iter()
            .zip(&self.plan().steps)
            .filter(|(_, step)| names.insert(&step.kernel))
            .map(explain)
            .collect()
    }
}

impl Explanation {
    /// The kernel's name in the source.
    pub(crate) fn name(&self) -> &str {
        &self.entry.name
    }

    pub(crate) fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Asks for the text of each file that the report should quote.
    #[must_use]
    pub fn with_sources(mut self, text_of: impl Fn(&str) -> Option<String>) -> Self {
        for (file, _) in self.notes.iter().filter_map(|note| note.place.as_ref()) {
            if !self.sources.contains_key(file) {
                self.sources.extend(text_of(file).map(|text| (file.clone(), text)));
            }
        }
        self
    }
}

/// An error and its remedy, as one sentence.
fn reason(error: &Error) -> String {
    error.help().map_or_else(|| error.message().to_owned(), |help| format!("{}; {help}", error.message()))
}

/// By file and line, and within a line in the order of the passes. What is said twice of a line is said once.
fn notes(remarks: Vec<kdrv_passes::Remark>, advice: Vec<kdrv_passes::Advice>) -> Vec<Note> {
    let remarks = remarks.into_iter().map(|remark| {
        // A refusal gives its remedy after a semicolon.
        let (message, help) = match remark.message.split_once("; ").filter(|_| !remark.applied) {
            Some((why, remedy)) => (why.to_owned(), Some(remedy.to_owned())),
            None => (remark.message, None),
        };
        let kind = if remark.applied { NoteKind::Applied(remark.pass) } else { NoteKind::Declined(remark.pass) };
        Note::new(remark.span, kind, message, help)
    });
    let advice =
        advice.into_iter().map(|advice| Note::new(advice.span, NoteKind::Cost, advice.message, Some(advice.help)));
    let mut notes = Vec::new();
    for note in remarks.chain(advice) {
        if !notes.iter().any(|known| note.repeats(known)) {
            notes.push(note);
        }
    }
    notes.sort_by(|a, b| a.place.cmp(&b.place));
    notes
}
