//! What a compilation gives.

use std::fmt;

use crate::{Stage, locations::without_places};

/// One stage of a compilation.
#[derive(Clone, Debug)]
pub struct Output {
    pub(crate) stage: Stage,
    pub(crate) bytes: Vec<u8>,
    pub(crate) remarks: Vec<Remark>,
    pub(crate) skipped: Vec<String>,
}

impl Output {
    /// Which stage this is.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// What `kdrv --emit` writes.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The same as text, for the stages up to [`Stage::Ptx`].
    pub fn text(&self) -> Option<&str> {
        str::from_utf8(&self.bytes).ok().filter(|_| self.stage <= Stage::Ptx)
    }

    /// The text with no file names or line numbers, for a snapshot test: it stays the same when the source moves.
    pub fn snapshot(&self) -> Option<String> {
        self.text().map(|text| without_places(self.stage, text))
    }

    /// What the passes did, or declined to do, on the way here.
    pub fn remarks(&self) -> &[Remark] {
        &self.remarks
    }

    /// The kernels that were left out because they have no signature.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }
}

/// What one pass did to one entry, or why it declined. The wording may change between releases.
#[derive(Clone, Debug)]
pub struct Remark(pub(crate) kdrv_passes::Remark);

impl Remark {
    /// The entry's name in the PTX.
    pub fn entry(&self) -> &str {
        &self.0.entry
    }

    /// The name of the pass.
    pub fn pass(&self) -> &str {
        &self.0.pass
    }

    /// Whether the pass changed the entry.
    pub fn applied(&self) -> bool {
        self.0.applied
    }

    /// What it did, or why it did not.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The file and the line, counted from 1, that the remark is about.
    pub fn location(&self) -> Option<(&str, u32)> {
        self.0.span.as_ref().map(|span| (&*span.file, span.line))
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((file, line)) = self.location() {
            write!(f, "{file}:{line}: ")?;
        }
        let verdict = if self.applied() { "applied to" } else { "declined" };
        write!(f, "{} {verdict} {}: {}", self.pass(), self.entry(), self.message())
    }
}
