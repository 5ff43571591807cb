//! What an entry asks of a launch, besides its arguments.

use serde::{Deserialize, Serialize};

use crate::facts::is_default;
use crate::sim::Site;

/// The default is a kernel whose threads never wait, share memory or fail.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Needs {
    /// A thread may have to let others run, so on the simulator each needs a stack of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub waits: bool,
    /// All blocks must be running at once.
    #[serde(skip_serializing_if = "is_default")]
    pub cooperative: bool,
    /// The size of its static shared arrays.
    #[serde(skip_serializing_if = "is_default")]
    pub shared_bytes: u32,
    /// The percentage of a multiprocessor's shared memory to prefer. What is not used so serves as its cache.
    #[serde(skip_serializing_if = "is_default")]
    pub carveout: Option<u8>,
    /// A thread may report a fault, so on a GPU the launch must wait and look.
    #[serde(skip_serializing_if = "is_default")]
    pub reports_faults: bool,
    /// A thread may print, so on a GPU the launch waits for the text.
    #[serde(skip_serializing_if = "is_default")]
    pub prints: bool,
    /// The places that it names by number.
    #[serde(skip_serializing_if = "is_default")]
    pub sites: Vec<Site>,
    /// For the checker: whether it may write each array argument, in a way that could race.
    #[serde(skip_serializing_if = "is_default")]
    pub written: Vec<bool>,
    /// The functions that must be linked in.
    #[serde(skip_serializing_if = "is_default")]
    pub foreign: Vec<String>,
}
