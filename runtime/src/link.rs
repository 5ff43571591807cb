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

impl LinkInput {
    /// The major and minor digits of the `.version` of PTX, and where the latter is.
    fn ptx_version(&self) -> Option<(u8, u8, usize)> {
        const DIRECTIVE: &[u8] = b".version ";
        let mut start = 0;
        for line in self.bytes.split_inclusive(|&byte| byte == b'\n').filter(|_| self.kind == LinkKind::Ptx) {
            if let Some(&[major, b'.', minor @ b'0'..=b'9', ..]) = line.strip_prefix(DIRECTIVE) {
                return Some((major, minor, start + DIRECTIVE.len() + 2));
            }
            start += line.len();
        }
        None
    }
}

/// Makes the newest PTX among `inputs` state the minor version before its own, if there is one.
pub(crate) fn lower_newest_ptx(inputs: &mut [LinkInput]) -> bool {
    let newest = inputs.iter_mut().filter_map(|input| Some((input.ptx_version()?, input))).max_by_key(|pair| pair.0);
    let Some(((_, b'1'.., minor), input)) = newest else { return false };
    Arc::make_mut(&mut input.bytes)[minor] -= 1;
    true
}
