//! The two functions that LLVM's archives would take from libraries newer than glibc 2.34 and GCC 11's. With its own, the
//! wheel also runs on RHEL 9, Amazon Linux 2023 and Ubuntu 22.04.

use std::hash::{BuildHasher, RandomState};

/// LLVM names temporary files by it.
#[unsafe(no_mangle)]
extern "C" fn arc4random() -> u32 {
    RandomState::new().hash_one(()) as u32
}

/// `std::condition_variable::wait`, which GCC 12 gave a new version.
///
/// # Safety
/// The arguments are a condition variable and a `unique_lock`, which starts with the address of its mutex.
#[unsafe(export_name = "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE")]
unsafe extern "C" fn wait(condition: *mut libc::pthread_cond_t, lock: *const *mut libc::pthread_mutex_t) {
    // SAFETY: the caller's promise; both C++ types are only wrappers of these.
    unsafe { libc::pthread_cond_wait(condition, *lock) };
}
