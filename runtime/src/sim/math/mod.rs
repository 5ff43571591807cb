//! Host stand-ins for libdevice's functions and the GPU's approximate instructions.
//!
//! They are built on the `libm` crate, not on the system's library, so a simulated kernel gives the same bits anywhere.

/// The address of a C function with the signature and the body of this closure.
macro_rules! c_function {
    (|$($argument:ident: $ty:ty),+| -> $result:ty $body:block) => {{
        extern "C" fn function($($argument: $ty),+) -> $result $body
        function as *const ()
    }};
    ($ty:ty, |$($argument:ident),+| $body:expr) => {
        c_function!(|$($argument: $ty),+| -> $ty { $body })
    };
}

mod approximate;
mod integers;
mod reals;
mod rounded;
mod special;

pub(super) fn symbol(name: &str) -> Option<*const ()> {
    let Some(name) = name.strip_prefix("__nv_") else {
        return approximate::instruction(name.strip_prefix("kdrv_sim_")?.strip_suffix("_approx")?);
    };
    [reals::symbol, integers::symbol, rounded::symbol, approximate::fast].iter().find_map(|table| table(name))
}
