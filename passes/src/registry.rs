//! Every pass and pipeline that has a name.

use crate::{Pass, Pipeline, simplify, tune};

const REGROUP_THREADS: Pass = Pass {
    name: "regroup-threads",
    summary: "Run several logical threads in one physical thread, along the contiguous axis",
    run: tune::regroup_threads,
};

const FOLD_BLOCKS: Pass = Pass {
    name: "fold-blocks",
    summary: "Run a block that has barriers or shared memory on fewer threads, and where it can, in one warp",
    run: tune::fold_blocks,
};

const MERGE_ACCESSES: Pass = Pass {
    name: "merge-accesses",
    summary: "Merge a thread's accesses to neighbouring elements into aligned ones of up to 128 bits",
    run: tune::merge_accesses,
};

const OVERLAP_LOADS: Pass = Pass {
    name: "overlap-loads",
    summary: "Put the loads of several passes of a grid-stride loop in flight together",
    run: tune::overlap_loads,
};

const PAD_SHARED: Pass =
    Pass { name: "pad-shared", summary: "Pad the rows of shared arrays against bank conflicts", run: tune::pad_shared };

const COMBINE_ATOMICS: Pass = Pass {
    name: "combine-atomics",
    summary: "Combine atomics by thread, warp and block, and keep small arrays of bins in shared memory",
    run: tune::combine_atomics,
};

pub const PASSES: &[Pass] = &[
    Pass {
        name: "simplify",
        summary: "Fold constants, share equal values, turn small branches into selects, drop dead code",
        run: simplify::run,
    },
    Pass {
        name: "specialize",
        summary: "Fold the block shape and proved comparisons, drop index wraparound, and unroll short loops",
        run: tune::specialize,
    },
    REGROUP_THREADS,
    FOLD_BLOCKS,
    MERGE_ACCESSES,
    OVERLAP_LOADS,
    PAD_SHARED,
    COMBINE_ATOMICS,
    Pass { name: "narrow", summary: "Compute in 32 bits what is proved to fit", run: tune::narrow },
];

/// `fastmath` has no passes of its own because it must reach the general variant too: see [`crate::prepare`].
pub const PIPELINES: &[Pipeline] = &[
    Pipeline { name: "none", summary: "The general variant alone, which uses no launch facts", passes: &[] },
    Pipeline {
        name: "default",
        summary: "vectorize,warp",
        passes: &[REGROUP_THREADS, FOLD_BLOCKS, MERGE_ACCESSES, OVERLAP_LOADS, PAD_SHARED, COMBINE_ATOMICS],
    },
    Pipeline {
        name: "vectorize",
        summary: "Several logical threads in one physical thread, with 128-bit accesses and padded shared arrays",
        passes: &[REGROUP_THREADS, FOLD_BLOCKS, MERGE_ACCESSES, OVERLAP_LOADS, PAD_SHARED],
    },
    Pipeline {
        name: "warp",
        summary: "A logical block in one warp, and atomics combined by warp and block",
        passes: &[FOLD_BLOCKS, COMBINE_ATOMICS],
    },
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
