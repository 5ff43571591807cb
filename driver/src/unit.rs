//! A module on its way through the stages.

use std::{collections::HashMap, sync::Arc};

use kdrv_dialects::{Builder, Context, Entry, Module, Op, ValueMap};
use kdrv_passes::{Checks, PassContext};
use kdrv_runtime::{Artifact, ArtifactKernel, Facts, plan::Plan};

use crate::{
    Arch, Compiler, Error, ErrorKind, Linkage, Output, Remark, Stage, foreign,
    llvm::{self, DeviceModule},
    observer::Observer,
    pipeline::{self, Pipeline, check},
};

pub(crate) const TUNED_SUFFIX: &str = "__tuned";

/// What a module records about itself.
pub(crate) mod key {
    pub(crate) const STAGE: &str = "stage";
    pub(crate) const ARCH: &str = "arch";
    pub(crate) const BLOCK: &str = "block";
    pub(crate) const PLANS: &str = "plans";
}

pub(crate) struct Unit {
    pub(crate) module: Module,
    pub(crate) stage: Stage,
    /// The stage at which it was read.
    pub(crate) first_stage: Stage,
    pub(crate) arch: Arch,
    pub(crate) context: PassContext,
    pub(crate) skipped: Vec<String>,
    /// The foreign code of each kernel, by its name in the source.
    pub(crate) linkages: HashMap<String, Linkage>,
    /// If it has functions of arrays: the module before they were fused, and after.
    pub(crate) array_texts: Option<Arc<[String; 2]>>,
    pub(crate) observer: Observer,
}

impl Unit {
    /// Takes a module at `stage`, and records in it the options that its later stages depend on. Its functions of
    /// arrays are fused, unless their pipeline is `none`.
    pub(crate) fn new(compiler: &Compiler, mut module: Module, stage: Stage) -> Result<Self, Error> {
        compiler.observer.after_pass("read", &module);
        let mut unfused = None;
        if stage < Stage::Tuned {
            compiler.block.inspect(|block| module.record(key::BLOCK, block));
            for kernel in module.kernels() {
                let mut entry = kernel.entry()?;
                entry.options.pipeline = compiler.pipeline_for(&entry.options)?;
                kernel.set_entry(&entry);
            }
            let mut fused = Vec::new();
            for function in module.array_functions() {
                let mut entry = function.array_entry()?;
                entry.options.pipeline = compiler.pipeline_for(&entry.options)?;
                function.set_array_entry(&entry);
                let list = entry.options.pipeline.as_deref().unwrap_or(pipeline::DEFAULT);
                fused.extend(Pipeline::parse(list, &compiler.custom_passes)?.uses_facts.then_some(function));
            }
            unfused = (!module.array_functions().is_empty()).then(|| module.to_text(true));
            if !fused.is_empty() {
                fused.into_iter().try_for_each(|function| kdrv_passes::fuse_arrays(function, true))?;
                check(&mut module)?;
                compiler.observer.after_pass("fuse-arrays", &module);
            }
        }
        let arch = module.recorded(key::ARCH)?.or(compiler.arch).unwrap_or_default();
        let array_texts = unfused.map(|unfused| Arc::new([unfused, module.to_text(true)]));
        Ok(Self { array_texts, ..Self::at(compiler, module, stage, arch) })
    }

    /// Takes back text that `text` gave, for any architecture.
    pub(crate) fn revive(compiler: &Compiler, text: &str, stage: Stage, arch: Arch) -> Result<Self, Error> {
        let module = Module::parse(&Context::shared(), "kernel", text).map_err(|why| Error::from(why).into_bug())?;
        Ok(Self::at(compiler, module, stage, arch))
    }

    fn at(compiler: &Compiler, module: Module, stage: Stage, arch: Arch) -> Self {
        module.record(key::STAGE, &stage);
        module.record(key::ARCH, &arch);
        let context = PassContext { arch: arch.number(), ignore_profit: compiler.tune_always, remarks: Vec::new() };
        Self {
            module,
            stage,
            first_stage: stage,
            arch,
            context,
            skipped: Vec::new(),
            linkages: HashMap::new(),
            array_texts: None,
            observer: compiler.observer.clone(),
        }
    }

    pub(crate) fn text(&self) -> String {
        self.module.to_text(true)
    }

    pub(crate) fn remarks(&self) -> Vec<Remark> {
        self.context.remarks.iter().cloned().map(Remark).collect()
    }

    /// Compiles ahead of time, and gives the stages from `first` to `last` that the module has not already passed.
    pub(crate) fn outputs(mut self, compiler: &Compiler, first: Stage, last: Stage) -> Result<Vec<Output>, Error> {
        if last < self.stage {
            return Err(Error::new(ErrorKind::Usage, format!("the input is at the {} stage, past {last}", self.stage)));
        }
        let mut outputs = Vec::new();
        let mut emit = |unit: &Self, stage: Stage, make: &dyn Fn() -> Result<Vec<u8>, Error>| {
            if (first..=last).contains(&stage) {
                outputs.push(Output { stage, bytes: make()?, remarks: unit.remarks(), skipped: unit.skipped.clone() });
            }
            Ok::<_, Error>(())
        };
        loop {
            emit(&self, self.stage, &|| Ok(self.text().into()))?;
            if self.stage == last.min(Stage::Nvvm) {
                break;
            }
            self.advance(compiler)?;
        }
        if last >= Stage::Llvm {
            let llvm = self.llvm(compiler)?;
            emit(&self, Stage::Llvm, &|| Ok(llvm.to_text().into()))?;
            if last >= Stage::Ptx {
                let ptx = self.write_ptx(llvm)?;
                emit(&self, Stage::Ptx, &|| Ok(ptx.clone().into()))?;
                emit(&self, Stage::Cubin, &|| self.cubin(compiler, &ptx))?;
                emit(&self, Stage::Artifact, &|| Ok(self.artifact(compiler, &ptx)?.to_bytes()))?;
            }
        }
        Ok(outputs)
    }

    /// Goes on to the next MLIR stage, as it is made ahead of time.
    fn advance(&mut self, compiler: &Compiler) -> Result<(), Error> {
        match self.stage {
            Stage::Array => {
                let plans = self.lower_arrays()?;
                if !plans.is_empty() {
                    self.module.record(key::PLANS, &plans);
                }
                Ok(())
            }
            Stage::Simt => self.tune_ahead(compiler),
            Stage::Tuned => self.lower_to_gpu(Checks::None),
            _ => {
                kdrv_passes::to_nvvm(&mut self.module, &mut self.context)?;
                // A `simt.native` names any callee at any types, so those of an input are first checked here.
                if self.first_stage == Stage::Gpu {
                    self.module.sweep();
                    self.module.verify()?;
                }
                self.reach(Stage::Nvvm).map(|()| self.note("to-nvvm"))
            }
        }
    }

    /// From `array`. Gives the plan of each function.
    pub(crate) fn lower_arrays(&mut self) -> Result<Vec<Plan>, Error> {
        let entries = self.module.array_functions().into_iter().map(Op::array_entry).collect::<Result<Vec<_>, _>>()?;
        let plans = kdrv_passes::lower_arrays(&mut self.module)?;
        for (plan, entry) in plans.iter().zip(entries).filter(|(_, entry)| !entry.examples.is_empty()) {
            plan.check(&entry.examples)?;
        }
        self.reach(Stage::Simt)?;
        if !plans.is_empty() {
            self.note("lower-arrays");
        }
        Ok(plans)
    }

    /// Those of the functions of arrays that it had at the `array` stage.
    pub(crate) fn plans(&self) -> Result<Vec<Plan>, Error> {
        Ok(self.module.recorded(key::PLANS)?.unwrap_or_default())
    }

    pub(crate) fn has_arrays(&self) -> Result<bool, Error> {
        Ok(!self.module.array_functions().is_empty() || !self.plans()?.is_empty())
    }

    fn note(&self, step: &str) {
        self.observer.after_pass(step, &self.module);
    }

    fn reach(&mut self, stage: Stage) -> Result<(), Error> {
        self.stage = stage;
        self.module.record(key::STAGE, &stage);
        check(&mut self.module)
    }

    /// Gives each kernel its general entry and, beside it, one for the usual launch.
    fn tune_ahead(&mut self, compiler: &Compiler) -> Result<(), Error> {
        let entries = self.module.entries()?;
        let pipelines = entries.iter().map(|(_, entry)| pipeline_of(compiler, entry)).collect::<Result<Vec<_>, _>>()?;
        let Some(pipeline) = pipelines.first() else { return self.reach(Stage::Tuned) };
        if pipelines.iter().any(|other| other != pipeline) {
            return self.tune_apart(compiler);
        }
        self.prepare(pipeline)?;
        for (symbol, entry) in entries.iter().filter(|_| pipeline.uses_facts) {
            let (kernel, twin) = (self.kernel(symbol)?, format!("{symbol}{TUNED_SUFFIX}"));
            if let Some(other) = self.module.symbol(&twin) {
                return Err(other.location().error(format!("`{twin}` is the name of the tuned `{symbol}`")).into());
            }
            // A kernel that has placed its own threads is launched with as many as it allows.
            let placed = entry.options.launch_bounds.first().filter(|_| pipeline.ignores_size()).map(|&x| [x, 1, 1]);
            let block =
                placed.or(self.module.recorded(key::BLOCK)?).unwrap_or_else(|| kdrv_passes::usual_block(kernel));
            kdrv_passes::add_variant(&self.module, kernel, &twin, &Facts::usual(&entry.signature, block))?;
        }
        self.tune(compiler, pipeline)
    }

    /// A pass sees a whole module, so kernels that differ in their pipelines are each tuned in one of their own.
    fn tune_apart(&mut self, compiler: &Compiler) -> Result<(), Error> {
        let mut parts = Vec::new();
        for kernel in self.module.kernels() {
            let module = Module::new(self.module.context());
            self.module.op().attrs().iter().for_each(|(name, attr)| module.op().set_attr(name, attr));
            let members = self.module.body().ops().into_iter();
            members.filter(|op| *op == kernel || op.name() != kernel.name()).for_each(|op| copy_into(&module, op));
            let mut part = Self::at(compiler, module, self.stage, self.arch);
            part.tune_ahead(compiler)?;
            self.context.remarks.append(&mut part.context.remarks);
            parts.push(part.module);
        }
        self.module.body().ops().into_iter().for_each(Op::erase);
        for op in parts.iter().flat_map(|part| part.body().ops()) {
            if op.symbol().is_none_or(|symbol| self.module.symbol(&symbol).is_none()) {
                copy_into(&self.module, op);
            }
        }
        self.reach(Stage::Tuned)
    }

    /// What every variant of a kernel starts with.
    pub(crate) fn prepare(&mut self, pipeline: &Pipeline) -> Result<(), Error> {
        kdrv_passes::prepare(&mut self.module, &mut self.context, pipeline.fastmath)?;
        check(&mut self.module).map(|()| self.note("prepare"))
    }

    /// Replaces the prepared kernel `symbol` by its variant for these facts.
    pub(crate) fn assume(&self, symbol: &str, facts: &Facts) -> Result<(), Error> {
        let kernel = self.kernel(symbol)?;
        kdrv_passes::add_variant(&self.module, kernel, &format!("{symbol}{TUNED_SUFFIX}"), facts)?;
        kernel.erase();
        Ok(())
    }

    pub(crate) fn tune(&mut self, compiler: &Compiler, pipeline: &Pipeline) -> Result<(), Error> {
        self.module.sweep();
        pipeline.run(&mut self.module, &mut self.context, compiler)?;
        self.reach(Stage::Tuned)
    }

    /// From `tuned`. Only from here on does an entry know its needs.
    pub(crate) fn lower_to_gpu(&mut self, checks: Checks) -> Result<(), Error> {
        kdrv_passes::to_gpu(&mut self.module, &mut self.context, checks)?;
        self.reach(Stage::Gpu).map(|()| self.note("to-gpu"))
    }

    /// From `tuned` or later.
    pub(crate) fn ptx(&mut self, compiler: &Compiler) -> Result<String, Error> {
        while self.stage < Stage::Nvvm {
            self.advance(compiler)?;
        }
        self.write_ptx(self.llvm(compiler)?)
    }

    fn write_ptx(&self, llvm: DeviceModule) -> Result<String, Error> {
        llvm.into_ptx().inspect(|ptx| self.observer.after("to-ptx", || ptx.clone()))
    }

    /// At `nvvm`.
    pub(crate) fn calls_libdevice(&self) -> bool {
        self.module.body().ops().into_iter().filter_map(Op::symbol).any(|symbol| symbol.starts_with("__nv_"))
    }

    /// From `gpu`: an object file, and the functions that it calls.
    pub(crate) fn host_object(&mut self) -> Result<(Vec<u8>, Vec<String>), Error> {
        kdrv_passes::to_host(&mut self.module, &mut self.context)?;
        check(&mut self.module)?;
        llvm::host_object(&self.module).inspect(|_| self.note("to-host"))
    }

    fn llvm(&self, compiler: &Compiler) -> Result<DeviceModule, Error> {
        let entries = self.module.entries()?;
        self.attach_lines(&entries);
        let foreign: Vec<_> = entries.iter().flat_map(|(_, entry)| entry.needs.foreign.clone()).collect();
        let tuned = entries.into_iter().filter(|(_, entry)| entry.facts != Facts::default());
        let describe = |(symbol, Entry { name, signature, facts, rule, .. }): (String, Entry)| {
            format!("{symbol} is a variant of {name}, {signature}\n  facts: {facts}\n  launch: {rule}\n")
        };
        let comment: String = tuned.map(describe).collect();
        DeviceModule::new(&self.module, self.arch, &compiler.toolkit, &comment, &foreign)
            .inspect(|llvm| self.observer.after("to-llvm", || llvm.to_text()))
    }

    /// Marks the source lines of the entries that ask for them, and of the functions that those may call.
    fn attach_lines(&self, entries: &[(String, Entry)]) {
        let (asking, others): (Vec<_>, Vec<_>) =
            entries.iter().partition(|(_, entry)| entry.options.lineinfo || entry.options.debug);
        if !asking.is_empty() {
            let is_other = |op: &Op<'_>| others.iter().any(|(symbol, _)| op.symbol().as_ref() == Some(symbol));
            let functions: Vec<_> = self.module.body().ops().into_iter().filter(|op| !is_other(op)).collect();
            self.module.attach_lines(&functions);
        }
    }

    fn cubin(&self, compiler: &Compiler, ptx: &str) -> Result<Vec<u8>, Error> {
        for (_, Entry { name, needs, .. }) in self.module.entries()? {
            let help = "emit an artifact, which holds the foreign code too, or PTX to link yourself";
            foreign::require_none(&name, &needs, "there can be no cubin of", help)?;
        }
        compiler.toolkit.assemble(ptx, self.arch)
    }

    fn artifact(&self, compiler: &Compiler, ptx: &str) -> Result<Artifact, Error> {
        if let Some(plan) = self.plans()?.first() {
            return Err(Error::new(
                ErrorKind::Usage,
                format!("an artifact cannot hold `{}`, a function of arrays", plan.name),
            )
            .with_help("emit PTX, or choose a kernel with `--kernel`"));
        }
        let (mut kernels, nothing) = (Vec::<ArtifactKernel>::new(), Linkage::default());
        for (symbol, Entry { name, signature, written, facts, rule, mut needs, .. }) in self.module.entries()? {
            let linkage = self.linkages.get(&name).unwrap_or(&nothing);
            let links = linkage.inputs(&name, &needs, &compiler.toolkit, self.arch)?;
            needs.cooperative |= linkage.cooperative;
            let variant = kdrv_runtime::Variant::new(symbol, facts, rule, ptx).needing(needs, links);
            match kernels.iter_mut().find(|kernel| kernel.name == name && kernel.signature == signature) {
                Some(kernel) => kernel.variants.push(variant),
                None => kernels.push(ArtifactKernel::new(name, signature, written, vec![variant])),
            }
        }
        let mut artifact = Artifact::new(self.arch.number());
        kernels.into_iter().for_each(|kernel| artifact.add_kernel(kernel));
        Ok(artifact)
    }

    fn kernel(&self, symbol: &str) -> Result<Op<'_>, Error> {
        self.module.symbol(symbol).ok_or_else(|| Error::internal(format!("the kernel `{symbol}` was lost")))
    }
}

pub(crate) fn pipeline_of(compiler: &Compiler, entry: &Entry) -> Result<Pipeline, Error> {
    let list = entry.options.pipeline.as_deref().unwrap_or(pipeline::DEFAULT);
    Pipeline::parse(list, &compiler.custom_passes)
        .map_err(|error| error.with_kind(ErrorKind::Input).in_context(&format!("in the options of `{}`", entry.name)))
}

/// The two modules share a context.
fn copy_into(module: &Module, op: Op<'_>) {
    Builder::at_end(module.body(), op.location()).copy(op, &mut ValueMap::default());
}
