//! Foreign code, in the forms that the driver can link with a kernel.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// What the bytes of a [`LinkInput`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkKind {
    Ptx,
    Cubin,
    Fatbin,
    /// A host object file with device code in it.
    Object,
    /// An archive of those.
    Archive,
}

/// The contents of one file to link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkInput {
    /// For messages.
    pub name: String,
    pub kind: LinkKind,
    pub bytes: Arc<[u8]>,
}
