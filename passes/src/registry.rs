//! Every pass and pipeline that has a name.

use crate::{Pass, Pipeline, simplify, tune};

const REGROUP_THREADS: Pass = Pass {
    name: "regroup-threads",
    summary: "Run several logical threads in one physical thread, along the contiguous axis",
    run: tune::regroup_threads,
};

const MERGE_ACCESSES: Pass = Pass {
    name: "merge-accesses",
    summary: "Merge a thread's accesses to neighbouring elements into aligned ones of up to 128 bits",
    run: tune::merge_accesses,
};

pub const PASSES: &[Pass] = &[
    Pass {
        name: "simplify",
        summary: "Fold constants, share equal values, turn small branches into selects, drop dead code",
        run: simplify::run,
    },
    Pass {
        name: "specialize",
        summary: "Fold the block shape and proved comparisons, and drop index wraparound",
        run: tune::specialize,
    },
    REGROUP_THREADS,
    MERGE_ACCESSES,
    Pass { name: "narrow", summary: "Compute in 32 bits what is proved to fit", run: tune::narrow },
];

/// `fastmath` has no passes of its own because it must reach the general variant too: see [`crate::prepare`].
pub const PIPELINES: &[Pipeline] = &[
    Pipeline { name: "none", summary: "The general variant alone, which uses no launch facts", passes: &[] },
    Pipeline { name: "default", summary: "vectorize,warp", passes: &[REGROUP_THREADS, MERGE_ACCESSES] },
    Pipeline {
        name: "vectorize",
        summary: "Several logical threads in one physical thread, with 128-bit accesses",
        passes: &[REGROUP_THREADS, MERGE_ACCESSES],
    },
    Pipeline { name: "warp", summary: "Reserved for passes on barriers and atomics; it has none", passes: &[] },
    Pipeline {
        name: "fastmath",
        summary: "Approximate float32 functions and division, and flush denormals",
        passes: &[],
    },
];

/// The names and summaries of MLIR's own passes that a pipeline may hold.
pub const UPSTREAM_PASSES: &[(&str, &str)] = &[
    ("canonicalize", "MLIR's canonical forms"),
    ("cse", "MLIR's common subexpression elimination"),
    ("loop-invariant-code-motion", "MLIR's hoisting out of loops"),
    ("sccp", "MLIR's conditional constant propagation"),
];
