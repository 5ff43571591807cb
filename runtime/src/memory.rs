//! A block of device memory, on either kind of device.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use crate::cuda::Gpu;
use crate::{Device, Result, sim};

/// Keeps memory allocated until it is dropped.
type Owner = Arc<dyn Any + Send + Sync>;

/// Equally spaced runs of bytes on a device: what one copy can move.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows {
    pub(crate) address: u64,
    /// The bytes in each row.
    pub(crate) width: usize,
    /// The number of rows.
    pub(crate) height: usize,
    /// From the start of one row to the start of the next: at least `width`.
    pub(crate) pitch: usize,
}

impl Rows {
    /// CUDA's limit.
    pub(crate) const MAX_PITCH: usize = i32::MAX as usize;
}

/// Bytes that stay valid while this lives. There may be none, and then the address means nothing.
pub(crate) struct Memory {
    pub(crate) device: Device,
    pub(crate) range: Range<u64>,
    _owner: Option<Owner>,
}

/// Frees an allocation on the GPU when it is dropped.
struct GpuAllocation(&'static Gpu, u64);

impl Drop for GpuAllocation {
    fn drop(&mut self) {
        // SAFETY: the address came from `allocate`, and the last array that used it has gone.
        unsafe { self.0.free(self.1) }
    }
}

impl Memory {
    pub(crate) fn empty(device: &Device) -> Memory {
        Memory { device: device.clone(), range: 0..0, _owner: None }
    }

    /// New memory, aligned to 256 bytes.
    pub(crate) fn allocate(device: &Device, bytes: usize) -> Result<Memory> {
        let (address, owner): (_, Owner) = match device.gpu() {
            _ if bytes == 0 => return Ok(Memory::empty(device)),
            Some(gpu) => {
                let address = gpu.allocate(bytes)?;
                (address, Arc::new(GpuAllocation(gpu, address)))
            }
            None => {
                let allocation = sim::Allocation::new(bytes)?;
                (allocation.range().start, allocation)
            }
        };
        Ok(Memory { device: device.clone(), range: address..address + bytes as u64, _owner: Some(owner) })
    }

    /// Memory that `owner` keeps valid, and the address that `span.start` has on the device.
    pub(crate) fn borrow(device: &Device, span: Range<u64>, owner: Owner) -> Result<(Memory, u64)> {
        let (start, range, owner): (_, _, Owner) = match device.gpu() {
            Some(gpu) => {
                let start = gpu.device_address(span.start)?;
                (start, start..start + (span.end - span.start), owner)
            }
            None => {
                let allocation = sim::Allocation::containing(&span)?;
                (span.start, allocation.range(), Arc::new((allocation, owner)))
            }
        };
        Ok((Memory { device: device.clone(), range, _owner: Some(owner) }, start))
    }

    pub(crate) fn read(&self, rows: Rows, host: &mut [u8]) -> Result<()> {
        self.assert_fits(rows, host.len());
        // SAFETY: both sides were just checked.
        unsafe {
            match self.device.gpu() {
                Some(gpu) => gpu.read(rows, host)?,
                None => sim::read(rows, host),
            }
        }
        Ok(())
    }

    pub(crate) fn write(&self, rows: Rows, host: &[u8]) -> Result<()> {
        self.assert_fits(rows, host.len());
        // SAFETY: both sides were just checked.
        unsafe {
            match self.device.gpu() {
                Some(gpu) => gpu.write(rows, host)?,
                None => sim::write(rows, host),
            }
        }
        Ok(())
    }

    fn assert_fits(&self, rows: Rows, host_bytes: usize) {
        assert!(host_bytes > 0 && host_bytes == rows.width * rows.height, "a copy's two sides differ in size");
        let end = rows.address + ((rows.height - 1) * rows.pitch + rows.width) as u64;
        assert!(self.range.start <= rows.address && end <= self.range.end, "a copy leaves its allocation");
    }
}
