//! Shares the simulator's memory between processes, as CUDA's IPC does a GPU's.
//!
//! An exported allocation keeps its address, but its pages become those of a file in memory. A handle names that file
//! by the exporter's descriptor, so it lasts just as long as the allocation.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;

use memmap2::MmapRaw;

use crate::IpcHandle;

const MAGIC: u64 = u64::from_le_bytes(*b"kdrv-sim");

/// Moves these pages, with their contents, to a new file.
///
/// # Safety
/// They are whole pages that the caller owns, and nothing writes to them meanwhile.
pub(super) unsafe fn share(address: u64, bytes: usize) -> io::Result<File> {
    // SAFETY: the name ends with a NUL, and a new descriptor has no other owner. The rest is the caller's promise.
    unsafe {
        let descriptor = libc::memfd_create(c"kdrv".as_ptr(), libc::MFD_CLOEXEC);
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        let mut file = File::from_raw_fd(descriptor);
        file.write_all(std::slice::from_raw_parts(address as *const u8, bytes))?;
        remap(address, bytes, libc::MAP_SHARED, descriptor).map(|()| file)
    }
}

/// Makes shared pages private again, and forgets their contents.
///
/// # Safety
/// As for [`share`].
pub(super) unsafe fn unshare(address: u64, bytes: usize) -> io::Result<()> {
    // SAFETY: the caller's promise.
    unsafe { remap(address, bytes, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1) }
}

unsafe fn remap(address: u64, bytes: usize, flags: i32, descriptor: i32) -> io::Result<()> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the callers own the pages that this replaces.
    let mapped = unsafe { libc::mmap(address as *mut _, bytes, access, flags | libc::MAP_FIXED, descriptor, 0) };
    if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub(super) fn handle(file: &File, bytes: usize) -> io::Result<IpcHandle> {
    let words = [MAGIC, std::process::id().into(), file.as_raw_fd() as u64, file.metadata()?.ino(), bytes as u64];
    let mut handle = [0; _];
    handle.as_chunks_mut().0.iter_mut().zip(words).for_each(|(chunk, word)| *chunk = word.to_le_bytes());
    Ok(handle)
}

/// The pages that a handle names, and how many of their bytes are the allocation's.
pub(super) fn open(handle: &IpcHandle) -> io::Result<(MmapRaw, usize)> {
    let [magic, process, descriptor, inode, bytes] =
        [0, 1, 2, 3, 4].map(|at| u64::from_le_bytes(handle.as_chunks().0[at]));
    if magic != MAGIC {
        return Err(io::Error::other("it is not the simulator's"));
    } else if process == u64::from(std::process::id()) {
        return Err(io::Error::other("it is this process's own, which a GPU refuses too"));
    }
    // By now the descriptor may be of any other file, which must not even be opened.
    let path = format!("/proc/{process}/fd/{descriptor}");
    let is_ours = std::fs::read_link(&path).is_ok_and(|name| name.to_string_lossy().contains("memfd:kdrv"));
    let file = is_ours.then(|| File::options().read(true).write(true).open(&path)).transpose()?;
    let file = file.filter(|file| file.metadata().is_ok_and(|found| found.ino() == inode && found.len() >= bytes));
    let file = file.ok_or_else(|| io::Error::other("the process that made it has ended, or has freed the array"))?;
    Ok((MmapRaw::map_raw(&file)?, bytes as usize))
}
