//! One variant of a kernel, loaded on a device.

use std::fmt;

use crate::{Arg, Device, Error, LaunchRule, LaunchShape, Result, Signature, cuda, sim};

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
}

impl Executable {
    pub(crate) fn new(device: &Device, code: Code, signature: &Signature, rule: LaunchRule) -> Executable {
        Executable { device: device.clone(), code, signature: signature.clone(), rule }
    }

    /// How the shape that is asked for becomes the one that runs.
    pub fn rule(&self) -> LaunchRule {
        self.rule
    }

    /// Launches with a logical shape. On a GPU this only queues the work; the simulator returns when it is done.
    ///
    /// # Safety
    /// The code takes this signature, and the launch has the facts that it was compiled for. On the simulator it runs
    /// in this process, so no other thread may be using an array that it writes.
    pub unsafe fn launch(&self, logical: LaunchShape, args: &[Arg]) -> Result<()> {
        logical.validate()?;
        let mut parameters = self.signature.pack(args)?;
        for (position, array) in (1..).zip(args).filter_map(|(position, arg)| Some((position, arg.array()?))) {
            if !array.device().shares_memory_with(&self.device) {
                let (there, here) = (array.device().kind(), self.device.kind());
                return Err(Error::Value(format!("argument {position} is on `{there}`, and the kernel on `{here}`")));
            }
        }
        let physical = self.rule.physical(logical).ok_or_else(|| {
            Error::LaunchShape("this launch is too large for the tuned variant; it needs the general one".into())
        })?;
        if matches!(self.rule, LaunchRule::Regrouped { .. }) {
            parameters.extend(logical.grid.map(u64::from));
        }
        // SAFETY: the parameters follow the signature and the rule; the rest is the caller's promise.
        unsafe {
            match &self.code {
                Code::Gpu(function) => function.launch(physical, &mut parameters),
                Code::Host(program) => program.run(physical, self.rule, &parameters, args),
            }
        }
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Executable({} on {})", self.signature, self.device.kind())
    }
}
