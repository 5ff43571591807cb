//! A GPU's streams, events and callbacks.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;

use cudarc::driver::sys::{self, CUevent_flags, CUresult, CUstreamCaptureStatus};

use super::Gpu;
use crate::{Error, Result, Stream};

type Callback = Box<dyn FnOnce(u32) + Send>;

thread_local! {
    /// The driver may not be called from a callback, so what is dropped in one is destroyed later.
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn is_in_callback() -> bool {
    IN_CALLBACK.get()
}

pub(super) fn raw(stream: &Stream) -> sys::CUstream {
    if stream.is_legacy() { ptr::null_mut() } else { stream.handle() as sys::CUstream }
}

/// A stream that kdrv has made. Dropping it lets its work finish.
#[derive(Debug)]
pub(crate) struct GpuStream {
    pub(crate) gpu: &'static Gpu,
    pub(crate) handle: usize,
}

impl GpuStream {
    pub(crate) fn new(gpu: &'static Gpu) -> Result<GpuStream> {
        let mut handle = ptr::null_mut();
        // SAFETY: `handle` outlives the call.
        gpu.call("create a stream", || unsafe { sys::cuStreamCreate(&mut handle, 0) })?;
        Ok(GpuStream { gpu, handle: handle as usize })
    }
}

impl Drop for GpuStream {
    fn drop(&mut self) {
        let handle = self.handle;
        // SAFETY: the stream is ours, and nothing can be queued on it again.
        self.gpu.destroy(move || unsafe { sys::cuStreamDestroy_v2(handle as sys::CUstream) });
    }
}

impl Gpu {
    pub(crate) fn wait_for(&self, stream: &Stream) -> Result<()> {
        self.refuse_capture(stream, "wait for a stream")?;
        // SAFETY: a `Stream` is live.
        self.call("finish the stream's work", || unsafe { sys::cuStreamSynchronize(raw(stream)) })?;
        self.capture_seen.store(false, SeqCst);
        Ok(())
    }

    /// The legacy stream counts while a stream that takes turns with it is being captured. Asking spoils nothing.
    pub(crate) fn is_capturing(&self, stream: &Stream) -> bool {
        let mut state = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: a `Stream` is live.
        let status = self.enter(|| unsafe { sys::cuStreamIsCapturing(raw(stream), &mut state) });
        let capturing = status == CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT
            || state != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        if capturing {
            self.capture_seen.store(true, SeqCst);
        }
        capturing
    }

    /// Stops what would spoil a capture, and leaves the capture valid.
    pub(super) fn refuse_capture(&self, stream: &Stream, action: &str) -> Result<()> {
        if self.is_capturing(stream) {
            return Err(Error::Driver(format!("cannot {action} while a CUDA graph is being captured")));
        }
        Ok(())
    }

    pub(crate) fn add_callback(&'static self, stream: &Stream, callback: Callback) -> Result<()> {
        unsafe extern "C" fn run(_: sys::CUstream, status: CUresult, data: *mut c_void) {
            // SAFETY: this is the box that was given up below, and the driver calls once.
            let (gpu, callback) = *unsafe { Box::<(&Gpu, Callback)>::from_raw(data.cast()) };
            IN_CALLBACK.set(true);
            callback(status as u32);
            IN_CALLBACK.set(false);
            gpu.callbacks.fetch_sub(1, SeqCst);
        }
        self.refuse_capture(stream, "add a callback")?;
        let data = Box::into_raw(Box::<(&Gpu, Callback)>::new((self, callback)));
        self.callbacks.fetch_add(1, SeqCst);
        // SAFETY: a `Stream` is live, and `run` takes this data.
        let add = || unsafe { sys::cuStreamAddCallback(raw(stream), Some(run), data.cast(), 0) };
        self.call("add a callback", add).inspect_err(|_| {
            self.callbacks.fetch_sub(1, SeqCst);
            // SAFETY: the driver has not taken it.
            drop(unsafe { Box::from_raw(data) });
        })
    }

    pub(crate) fn has_callbacks(&self) -> bool {
        self.callbacks.load(SeqCst) > 0
    }
}

pub(crate) struct GpuEvent {
    gpu: &'static Gpu,
    pub(crate) handle: usize,
}

impl GpuEvent {
    pub(crate) fn new(gpu: &'static Gpu, timing: bool) -> Result<GpuEvent> {
        let flags = if timing { CUevent_flags::CU_EVENT_DEFAULT } else { CUevent_flags::CU_EVENT_DISABLE_TIMING };
        let mut handle = ptr::null_mut();
        // SAFETY: `handle` outlives the call.
        gpu.call("create an event", || unsafe { sys::cuEventCreate(&mut handle, flags as u32) })?;
        Ok(GpuEvent { gpu, handle: handle as usize })
    }

    fn raw(&self) -> sys::CUevent {
        self.handle as sys::CUevent
    }

    pub(crate) fn record(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are live.
        self.gpu.call("record the event", || unsafe { sys::cuEventRecord(self.raw(), raw(stream)) })
    }

    pub(crate) fn is_done(&self) -> Result<bool> {
        // SAFETY: the event is live.
        match self.gpu.enter_beside_capture(|| unsafe { sys::cuEventQuery(self.raw()) }) {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => self.gpu.check(status, "query the event").map(|()| true),
        }
    }

    pub(crate) fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        self.gpu.call("wait for the event", || unsafe { sys::cuEventSynchronize(self.raw()) })
    }

    /// Makes later work on `stream`, which is on `gpu`, follow the event.
    pub(crate) fn hold(&self, gpu: &Gpu, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are live.
        gpu.call("make the stream follow an event", || unsafe { sys::cuStreamWaitEvent(raw(stream), self.raw(), 0) })
    }

    pub(crate) fn milliseconds_until(&self, end: &GpuEvent) -> Result<f32> {
        let mut time = 0.0;
        // SAFETY: both events are live.
        let measure = || unsafe { sys::cuEventElapsedTime(&mut time, self.raw(), end.raw()) };
        self.gpu.call("time the events, which must both have been recorded and reached", measure).map(|()| time)
    }
}

impl Drop for GpuEvent {
    fn drop(&mut self) {
        let handle = self.handle;
        // SAFETY: the event is ours. The driver keeps it for any stream that still waits for it.
        self.gpu.destroy(move || unsafe { sys::cuEventDestroy_v2(handle as sys::CUevent) });
    }
}
