//! Allocating GPU memory, and copying to and from it. Copies are ordered with launches.

use std::ptr;

use cudarc::driver::sys::{self, CUmemorytype, CUresult};

use super::Gpu;
use crate::memory::Rows;
use crate::{Error, Result};

impl Gpu {
    pub(crate) fn allocate(&self, bytes: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: `address` outlives the call.
        let status = self.enter(|| unsafe { sys::cuMemAlloc_v2(&mut address, bytes) });
        self.check(status, &format!("allocate {bytes} bytes on the GPU")).map(|()| address)
    }

    /// # Safety
    /// `address` came from `allocate`, and nothing will be launched on it again.
    pub(crate) unsafe fn free(&self, address: u64) {
        if self.is_inherited() {
            return;
        }
        // SAFETY: the caller's promise, and queued launches end first. A fault in one persists, so a later call
        // reports it.
        self.enter(|| unsafe {
            sys::cuStreamSynchronize(ptr::null_mut());
            sys::cuMemFree_v2(address)
        });
    }

    /// The address at which kernels on this GPU see another library's pointer.
    pub(crate) fn device_address(&self, foreign: u64) -> Result<u64> {
        let (mut address, attribute) = (0u64, sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER);
        // SAFETY: this attribute is a 64-bit address. The driver only looks `foreign` up.
        match self.enter(|| unsafe { sys::cuPointerGetAttribute((&raw mut address).cast(), attribute, foreign) }) {
            CUresult::CUDA_ERROR_INVALID_VALUE => {
                Err(Error::Value(format!("the address {foreign:#x} is not memory that GPU 0 can reach")))
            }
            status => self.check(status, "look up the array's memory").map(|()| address),
        }
    }

    /// # Safety
    /// `host` is `rows.width * rows.height` bytes long.
    pub(crate) unsafe fn read(&self, rows: Rows, host: &mut [u8]) -> Result<()> {
        let host = host.as_mut_ptr().cast();
        let copy = sys::CUDA_MEMCPY2D {
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
            srcDevice: rows.address,
            srcPitch: rows.pitch,
            dstHost: host,
            ..between_host_rows(rows)
        };
        // SAFETY: the caller's promise; the copy is complete when the call returns.
        let status = self.enter(|| unsafe {
            match rows.height {
                1 => sys::cuMemcpyDtoH_v2(host, rows.address, rows.width),
                _ => sys::cuMemcpy2DUnaligned_v2(&copy),
            }
        });
        self.check(status, "copy from the GPU")
    }

    /// # Safety
    /// `host` is `rows.width * rows.height` bytes long.
    pub(crate) unsafe fn write(&self, rows: Rows, host: &[u8]) -> Result<()> {
        let host = host.as_ptr().cast();
        let copy = sys::CUDA_MEMCPY2D {
            srcHost: host,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
            dstDevice: rows.address,
            dstPitch: rows.pitch,
            ..between_host_rows(rows)
        };
        // SAFETY: the caller's promise; the driver has finished reading `host` when the call returns.
        let status = self.enter(|| unsafe {
            match rows.height {
                1 => sys::cuMemcpyHtoD_v2(rows.address, host, rows.width),
                _ => sys::cuMemcpy2DUnaligned_v2(&copy),
            }
        });
        self.check(status, "copy to the GPU")
    }
}

/// A copy of this size between packed host rows, with neither address set.
fn between_host_rows(rows: Rows) -> sys::CUDA_MEMCPY2D {
    sys::CUDA_MEMCPY2D {
        srcXInBytes: 0,
        srcY: 0,
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST,
        srcHost: ptr::null(),
        srcDevice: 0,
        srcArray: ptr::null_mut(),
        srcPitch: rows.width,
        dstXInBytes: 0,
        dstY: 0,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST,
        dstHost: ptr::null_mut(),
        dstDevice: 0,
        dstArray: ptr::null_mut(),
        dstPitch: rows.width,
        WidthInBytes: rows.width,
        Height: rows.height,
    }
}
