//! What can go wrong, by whose fault it is.

/// A result whose error is the runtime's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the runtime. Each message is complete, and fit to show to a user.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Text that is not a signature or a type.
    #[error("{0}")]
    Signature(String),
    /// A grid or block outside CUDA's limits.
    #[error("{0}")]
    LaunchShape(String),
    /// Arguments whose number or types do not match the kernel's signature.
    #[error("{0}")]
    ArgumentType(String),
    /// A value of the right type that cannot be used: a misaligned array, a wrong shape, an unknown device name.
    #[error("{0}")]
    Value(String),
    /// An index outside its array, in a view or in a kernel that checks its indices.
    #[error("{0}")]
    Index(String),
    /// A misaligned access, or one outside every allocation, in a kernel on the simulator.
    #[error("{0}")]
    Access(String),
    /// A kernel has raised an exception.
    #[error("{exception}: {message}")]
    #[non_exhaustive]
    Raised {
        /// The name of its Python class.
        exception: String,
        /// Its message, with the line, the thread and the block.
        message: String,
    },
    /// Threads on the simulator wait for something that will never happen.
    #[error("{0}")]
    Deadlock(String),
    /// `sim-check` has found a race, a read of unwritten memory, or a misused barrier or warp operation.
    #[error("{0}")]
    Hazard(String),
    /// The device has too little memory.
    #[error("{0}")]
    OutOfMemory(String),
    /// There is no NVIDIA driver, or no GPU.
    #[error("{0}")]
    NoDevice(String),
    /// The NVIDIA driver reported a failure.
    #[error("{0}")]
    Driver(String),
    /// An artifact is damaged, too new, or lacks what was asked for.
    #[error("{0}")]
    Artifact(String),
    /// The caller has stopped a launch on the simulator.
    #[doc(hidden)]
    #[error("the kernel was interrupted")]
    Interrupted,
}

impl Error {
    /// The `CUresult` that the message ends with, if the driver reported this.
    #[doc(hidden)]
    pub fn driver_status(&self) -> Option<u32> {
        let (Error::Driver(message) | Error::OutOfMemory(message)) = self else { return None };
        message.split_once(", code ")?.1.split_once(')')?.0.parse().ok()
    }
}
