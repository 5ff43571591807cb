//! One variant of a kernel, loaded on a device.

use std::fmt;

use crate::{Arg, Device, Error, LaunchConfig, LaunchRule, LaunchShape, Needs, Result, Signature, Stream, cuda, sim};

/// Is asked now and then, on the launching thread, whether a launch on the simulator should stop.
pub type Interrupt<'a> = Option<&'a mut dyn FnMut() -> bool>;

pub(crate) enum Code {
    Gpu(cuda::Function),
    Host(sim::Program),
}

/// Code that is ready to launch. Dropping it unloads it, once its launches have ended.
pub struct Executable {
    device: Device,
    code: Code,
    signature: Signature,
    rule: LaunchRule,
    needs: Needs,
}

impl Executable {
    pub(crate) fn new(
        device: &Device,
        code: Code,
        signature: &Signature,
        rule: LaunchRule,
        needs: Needs,
    ) -> Executable {
        Executable { device: device.clone(), code, signature: signature.clone(), rule, needs }
    }

    /// How the shape that is asked for becomes the one that runs.
    pub fn rule(&self) -> LaunchRule {
        self.rule
    }

    pub fn needs(&self) -> &Needs {
        &self.needs
    }

    /// Whether the device can run this launch's grid.
    pub fn fits(&self, config: LaunchConfig) -> bool {
        let cooperates =
            |shape: LaunchShape| self.allow_cooperation(shape.with_shared_bytes(config.shared_bytes)).is_ok();
        self.rule.physical(config.shape).is_some_and(|shape| !self.needs.cooperative || cooperates(shape))
    }

    /// The most blocks that the device runs at once, and so the limit of a cooperative launch.
    pub fn resident_blocks(&self, block: [u32; 3], shared_bytes: u32) -> Result<u32> {
        LaunchShape { grid: [1; 3], block }.validate()?;
        self.allow_shared(shared_bytes)?;
        let threads = block.iter().product();
        match &self.code {
            Code::Gpu(function) => function.resident_blocks(threads, shared_bytes),
            Code::Host(_) => Ok(sim::resident_blocks(threads, self.needs.shared_bytes + shared_bytes)),
        }
    }

    /// A thread's registers, and its bytes of local memory. Only a GPU has them.
    pub fn thread_usage(&self) -> Result<Option<(u32, u32)>> {
        match &self.code {
            Code::Gpu(function) => function.thread_usage().map(Some),
            Code::Host(_) => Ok(None),
        }
    }

    fn allow_shared(&self, bytes: u32) -> Result<()> {
        let limit = match &self.code {
            _ if bytes == 0 => return Ok(()),
            Code::Gpu(function) => function.dynamic_shared_limit()?,
            Code::Host(_) => sim::SHARED_BYTES.saturating_sub(self.needs.shared_bytes),
        };
        if bytes > limit {
            return Err(Error::LaunchShape(format!(
                "the launch asks for {bytes} bytes of dynamic shared memory, and the limit for this kernel is {limit}"
            )));
        }
        Ok(())
    }

    fn allow_cooperation(&self, LaunchConfig { shape, shared_bytes }: LaunchConfig) -> Result<()> {
        let (blocks, limit) = (shape.blocks(), self.resident_blocks(shape.block, shared_bytes)?);
        if blocks > limit.into() {
            return Err(Error::LaunchShape(format!(
                "a kernel that synchronises its grid needs all {blocks} blocks to run at once, and the limit is {limit} \
                 blocks of {} threads; launch fewer, and loop over the rest",
                shape.block.iter().product::<u32>()
            )));
        }
        Ok(())
    }

    /// Launches with a logical shape. The simulator returns when the work is done; a GPU only queues it, unless the
    /// kernel may raise or print.
    ///
    /// # Safety
    /// The code takes this signature, and the launch has the facts that it was compiled for. On the simulator it runs
    /// in this process, so no other thread may be using an array that it writes.
    pub unsafe fn launch(&self, config: impl Into<LaunchConfig>, args: &[Arg]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_on(&Stream::default(), config.into(), args, None) }
    }

    /// As [`launch`](Self::launch), on any stream.
    ///
    /// # Safety
    /// As for `launch`.
    pub unsafe fn launch_on(
        &self,
        stream: &Stream,
        config: LaunchConfig,
        args: &[Arg],
        interrupt: Interrupt,
    ) -> Result<()> {
        let LaunchConfig { shape: logical, shared_bytes } = config;
        self.device.require_own(stream)?;
        let capturing = !stream.is_legacy() && self.device.is_capturing(stream);
        logical.validate()?;
        self.allow_shared(shared_bytes)?;
        let mut parameters = self.signature.pack(args)?;
        for (position, array) in (1..).zip(args).filter_map(|(position, arg)| Some((position, arg.array()?))) {
            if !array.device().shares_memory_with(&self.device) {
                let (there, here) = (array.device().place(), self.device.place());
                return Err(Error::Value(format!("argument {position} is on {there}, and the kernel on {here}")));
            }
            array.use_on(stream, capturing)?;
        }
        let physical = self.rule.physical(logical).ok_or_else(|| {
            Error::LaunchShape("this launch is too large for the tuned variant; it needs the general one".into())
        })?;
        if self.rule != LaunchRule::AsWritten {
            parameters.extend(logical.grid.map(u64::from));
        }
        let physical = physical.with_shared_bytes(shared_bytes);
        if self.needs.cooperative {
            self.allow_cooperation(physical)?;
        }
        // SAFETY: the parameters follow the signature and the rule; the rest is the caller's promise.
        let fault = unsafe {
            match &self.code {
                Code::Gpu(function) => function.launch(physical, &self.needs, &mut parameters, stream, capturing)?,
                Code::Host(program) => program.run(physical, &self.needs, &parameters, args, interrupt)?,
            }
        };
        fault.map_or(Ok(()), |fault| Err(fault.into_error(&self.needs.sites, self.rule)))
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Executable({} on {})", self.signature, self.device.kind())
    }
}
