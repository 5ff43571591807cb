//! What the checker finds, and how it tells the user.

use std::fmt;

use super::cell::{Access, Layer};
use super::clock::{Group, ThreadId};
use crate::LaunchShape;
use crate::sim::Site;
use crate::sim::thread::index_at;
use crate::sim::warp::LANES;

pub(super) enum Hazard {
    /// The earlier access comes first. With whether both threads read the element in one place, as in `total[0] += x`.
    Race(Element, [Access; 2], bool),
    Unwritten(Element, Access),
    /// A thread that waits at a barrier, and one that does not.
    Barrier(Step, Step, Absence),
    /// A lane that waits, one that has gone past, and the mask that names both.
    AbsentLane(Step, Step, u32),
    CallerOutsideMask(Step, u32),
    /// With the lane that is read.
    SourceOutsideMask(Step, usize, u32),
}

/// An element, as the access at `site` names it.
pub(super) struct Element {
    pub(super) space: Space,
    pub(super) site: u32,
    pub(super) index: Vec<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Space {
    Global,
    Shared,
    Local,
}

/// Where a thread is.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) by: ThreadId,
    pub(super) site: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Absence {
    WaitsElsewhere,
    WentPast,
}

const SPLIT_HELP: &str =
    "the lanes of a warp do not run in lockstep. Split the statement, and have the lanes wait for each \
    other, or the block with `cuda.syncthreads()` if other warps share the array:
    value = s[i] + s[i + step]
    cuda.syncwarp()
    s[i] = value
    cuda.syncwarp()";
const WARP_HELP: &str = "the lanes of a warp do not run in lockstep. Put `cuda.syncthreads()` between the two accesses, or \
    `cuda.syncwarp()` if only one warp shares the element";
const BLOCK_HELP: &str =
    "put `cuda.syncthreads()` between the two accesses, where every thread of the block reaches it";
const GRID_HELP: &str = "blocks run in any order. Write to another array, or split the kernel into two launches; to hand \
    data over, call `cuda.threadfence()` and then raise a flag with an atomic";
const OTHER_ARRAY_HELP: &str = "one thread changes an element that another needs: write the results to another array";
const UPDATE_HELP: &str = "if the threads update one element, use `cuda.atomic`; otherwise give each its own";
const FENCE_HELP: &str = "a fence hands over only what came before it: call `cuda.threadfence()` after the last access, and \
    then raise the flag or open the lock";

impl Hazard {
    /// Whether this is a race that shows why `earlier` found nothing written.
    pub(super) fn explains(&self, earlier: &Hazard) -> bool {
        matches!((self, earlier), (Hazard::Race(_, pair, _), Hazard::Unwritten(_, read))
            if pair.iter().any(|access| access.site == read.site))
    }

    pub(super) fn describe(&self, sites: &[Site], shape: LaunchShape) -> String {
        let words = Words { sites, shape };
        let (title, lines, help) = match self {
            Hazard::Race(element, pair, both_read) => {
                let both_write = pair.iter().all(|access| access.kind.layer() == Layer::Stores);
                let [first, second] = pair.map(|access| words.site(access.site));
                let is_one_line = (&first.file, first.line) == (&second.file, second.line);
                let help = match pair[0].by.group_with(pair[1].by) {
                    _ if pair[0].is_fenced => FENCE_HELP,
                    _ if both_write || *both_read && is_one_line => UPDATE_HELP,
                    Group::Grid => GRID_HELP,
                    _ if is_one_line && element.space == Space::Global => OTHER_ARRAY_HELP,
                    Group::Block => BLOCK_HELP,
                    _ if is_one_line => SPLIT_HELP,
                    _ => WARP_HELP,
                };
                let title = format!("data race on {}, in {} memory", words.element(element), element.space);
                (title, pair.iter().map(|access| words.access(access)).collect(), help)
            }
            Hazard::Unwritten(element, access) => {
                let help = match element.space {
                    Space::Global => "a new device array holds no values: fill it, or make it with `cuda.to_device`",
                    Space::Shared => {
                        "a shared array starts with no values: write each element, then `cuda.syncthreads()`"
                    }
                    Space::Local => "a local array starts with no values: write each element before reading it",
                };
                let title = format!(
                    "uninitialised read: nothing has written {}, in {} memory",
                    words.element(element),
                    element.space
                );
                (title, vec![words.access(access)], help)
            }
            Hazard::Barrier(waiter, other, absence) => (
                "divergent barrier: not all the live threads of a block reach it".into(),
                vec![words.step(waiter, "waits at the barrier"), words.absent(other, *absence)],
                "move the barrier out of the branch or the loop, so that every thread reaches it; or `return` before it",
            ),
            Hazard::AbsentLane(waiter, other, mask) => (
                format!("the mask {mask:#010x} of a warp operation names lane {}, which never arrives", other.lane()),
                vec![words.step(waiter, "waits for it"), words.absent(other, Absence::WentPast)],
                "move the operation out of the branch, or name only the lanes that take the branch",
            ),
            Hazard::CallerOutsideMask(caller, mask) => (
                format!("the mask {mask:#010x} of a warp operation leaves out its caller, lane {}", caller.lane()),
                vec![words.step(caller, "calls it")],
                "name every lane that makes the call, or keep the others from making it",
            ),
            Hazard::SourceOutsideMask(caller, source, mask) => (
                format!("a shuffle reads lane {source}, which is outside its mask {mask:#010x}"),
                vec![words.step(caller, "shuffles")],
                "the value is undefined: let all the lanes take part, and give those with no data a neutral value",
            ),
        };
        format!("{title}\n  {}\nhelp: {help}", lines.join("\n  "))
    }
}

impl Step {
    fn lane(&self) -> usize {
        usize::from(self.by.thread) % LANES
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["global", "shared", "local"][*self as usize])
    }
}

struct Words<'a> {
    sites: &'a [Site],
    shape: LaunchShape,
}

impl Words<'_> {
    fn site(&self, number: u32) -> Site {
        self.sites.get(number as usize).cloned().unwrap_or_default()
    }

    fn element(&self, element: &Element) -> String {
        let index: Vec<_> = element.index.iter().map(i64::to_string).collect();
        let index = if index.is_empty() { "()".into() } else { index.join(", ") };
        match self.site(element.site).array.as_str() {
            "" => format!("element [{index}] of an array"),
            name => format!("`{name}[{index}]`"),
        }
    }

    fn access(&self, access: &Access) -> String {
        let verb = ["writes", "atomically updates", "reads"][access.kind.layer() as usize];
        format!("{} {verb} {}", self.thread(access.by), self.site(access.site))
    }

    fn absent(&self, step: &Step, absence: Absence) -> String {
        self.step(step, ["waits at another barrier", "has gone past it, and works on"][absence as usize])
    }

    fn step(&self, step: &Step, action: &str) -> String {
        format!("{} {action}{}", self.thread(step.by), self.site(step.site).at())
    }

    fn thread(&self, id: ThreadId) -> String {
        let [tx, ty, tz] = index_at(id.thread.into(), self.shape.block);
        let [bx, by, bz] = index_at(id.block.into(), self.shape.grid);
        format!("thread ({tx}, {ty}, {tz}) of block ({bx}, {by}, {bz})")
    }
}
