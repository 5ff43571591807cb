//! A plan with its kernels.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::Arc,
    thread,
};

use kdrv_runtime::{
    Arg, Device, Interrupt, Stream,
    plan::{Call, Held, Plan},
};

use super::Unfused;
use crate::{Compiler, Error, ErrorKind, Kernel, Linkage, Source, Stage, Variant, unit::Unit};

/// What runs one class of a function's calls. It displays as its passes over memory.
pub struct Program {
    plan: Plan,
    /// One for each step.
    kernels: Vec<Kernel>,
    /// Absent if it came as kernels, or from a file of which no page was asked.
    pub(crate) unfused: Option<Unfused>,
}

/// A call whose buffers are allocated, and whose kernels are compiled.
pub struct ReadyCall {
    call: Call,
    variants: Vec<Arc<Variant>>,
}

impl Program {
    /// `lowered` holds the plan's kernels.
    pub(crate) fn new(
        compiler: &Compiler,
        lowered: &Unit,
        plan: Plan,
        source: Option<&Source>,
        linkage: &Arc<Linkage>,
    ) -> Result<Self, Error> {
        let module = &lowered.module;
        let (kernels, entries, aside) = (module.kernels(), module.entries()?, module.block(&[]));
        let homes: Vec<_> =
            kernels.iter().filter_map(|kernel| kernel.parent_op()).map(|op| (op.body(), op.body().ops())).collect();
        let kernel = |name: &String| {
            // The others are left out of the text, as reading them all for each kernel would take quadratic time.
            let others = kernels.iter().zip(&entries).filter(|(_, (_, entry))| entry.name != *name);
            others.for_each(|(&other, _)| aside.append(other));
            let text = lowered.text();
            homes.iter().for_each(|(home, ops)| ops.iter().for_each(|&op| home.append(op)));
            let unit = Unit::revive(compiler, &text, lowered.stage, lowered.arch)?;
            if unit.module.kernels().is_empty() {
                return Err(Error::new(ErrorKind::Input, format!("the plan launches `{name}`, which is absent")));
            }
            Ok(Kernel::new(compiler, unit, source.cloned())?.linked_with(linkage.clone()))
        };
        let mut distinct = HashMap::new();
        for step in &plan.steps {
            if !distinct.contains_key(&step.kernel) {
                distinct.insert(&step.kernel, kernel(&step.kernel)?);
            }
        }
        let kernels = plan.steps.iter().map(|step| distinct[&step.kernel].twin()).collect();
        Ok(Self { plan, kernels, unfused: lowered.unfused.clone() })
    }

    /// The program of each function of a unit, or of each plan that it records.
    pub(crate) fn all_of(compiler: &Compiler, unit: &mut Unit, source: &Source) -> Result<Vec<Self>, Error> {
        let plans = if unit.stage == Stage::Array { unit.lower_arrays()? } else { unit.plans()? };
        let mut linkages = std::mem::take(&mut unit.linkages);
        let program = |plan: Plan| {
            let linkage = Arc::new(linkages.remove(&plan.name).unwrap_or_default());
            Self::new(compiler, unit, plan, Some(source), &linkage)
        };
        plans.into_iter().map(program).collect()
    }

    /// Its launches, and the calls that it is for.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The kernel of each step.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// Checks the arguments, allocates, and compiles the variants that are missing, side by side.
    pub fn prepare(&self, device: &Device, args: &[Arg<'_>]) -> Result<ReadyCall, Error> {
        let call = self.plan.prepare(device, args)?;
        let known = call
            .launches
            .iter()
            .map(|(step, config, held)| self.kernels[*step].cached(device, *config, &as_args(held)));
        let known = known.collect::<Result<Vec<_>, _>>()?;
        let select = |position: usize| {
            let (step, config, held) = &call.launches[position];
            self.kernels[*step].select(device, *config, &as_args(held))
        };
        let mut names = HashSet::new();
        let is_first_miss =
            |&at: &usize| known[at].is_none() && names.insert(&self.plan.steps[call.launches[at].0].kernel);
        let missing: Vec<_> = (0..known.len()).filter(is_first_miss).collect();
        if let [_, others @ ..] = &missing[..] {
            // Whatever fails here fails again below, where it is reported.
            thread::scope(|scope| {
                let helpers = thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
                for &position in others.iter().take(helpers) {
                    let _ = thread::Builder::new().spawn_scoped(scope, move || select(position));
                }
                let _ = select(missing[0]);
            });
        }
        let variants =
            known.into_iter().enumerate().map(|(position, variant)| variant.map_or_else(|| select(position), Ok));
        Ok(ReadyCall { variants: variants.collect::<Result<_, _>>()?, call })
    }
}

impl ReadyCall {
    /// The variant of each launch.
    pub fn variants(&self) -> &[Arc<Variant>] {
        &self.variants
    }

    /// Makes the launches, and gives the results, which a GPU may not have computed yet.
    pub fn launch(self, stream: &Stream, mut interrupt: Interrupt<'_>) -> Result<Vec<Held>, Error> {
        self.call.begin(stream)?;
        for ((_, config, held), variant) in self.call.launches.iter().zip(&self.variants) {
            let should_stop = interrupt.as_mut().map(|should_stop| &mut **should_stop as _);
            variant.launch_on(stream, *config, &as_args(held), should_stop)?;
        }
        Ok(self.call.end()?)
    }
}

fn as_args(held: &[Held]) -> Vec<Arg<'_>> {
    held.iter().map(Held::as_arg).collect()
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Plan { name, signature, parameters, steps, .. } = &self.plan;
        let typed: Vec<_> = parameters.iter().zip(&signature.args).map(|(name, ty)| format!("{name}: {ty}")).collect();
        write!(f, "{name}({}) is {} kernel{}", typed.join(", "), steps.len(), if steps.len() == 1 { "" } else { "s" })?;
        for (number, step) in (1..).zip(steps) {
            write!(f, "\n{number:>3}. {}", step.summary.replace('\n', "\n     "))?;
        }
        Ok(())
    }
}
