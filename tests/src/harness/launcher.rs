//! Launches a fixture's kernels on one device, and checks what must hold of every launch.

use std::{collections::HashMap, rc::Rc, sync::Arc};

use kdrv::{Compiler, Kernel, Source, Variant};
use kdrv_runtime::{Arg, Device, DeviceArray, DeviceKind, LaunchConfig, Layout, Scalar, Signature};

use super::{
    Outcome,
    memory::{Buffer, View},
    number::Number,
    value::Value,
};

const CANARY: u8 = 0xA5;
const CANARY_BYTES: usize = 256;

pub struct Launcher {
    compiler: Compiler,
    source: Source,
    device: Device,
    /// By name, and by the types of the arguments that they were called with.
    kernels: HashMap<(String, Signature), Rc<Kernel>>,
    /// The buffers of the last launch: the only ones whose two states can differ.
    buffers: Vec<Rc<Buffer>>,
    variants: Vec<Arc<Variant>>,
}

/// A buffer on the device, between its canaries.
struct Upload {
    buffer: Rc<Buffer>,
    bytes: Vec<u8>,
    array: DeviceArray,
}

impl Launcher {
    pub fn new(compiler: Compiler, source: Source, device: Device) -> Self {
        Self { compiler, source, device, kernels: HashMap::new(), buffers: Vec::new(), variants: Vec::new() }
    }

    pub fn kind(&self) -> DeviceKind {
        self.device.kind()
    }

    /// From now on, passes decline where they would not pay, as they do for a user.
    pub fn weigh_profit(&mut self) {
        self.compiler = self.compiler.clone().tune_always(false);
        self.kernels.clear();
    }

    /// Each variant that has run, once.
    pub fn variants(&self) -> &[Arc<Variant>] {
        &self.variants
    }

    pub fn last_variant(&self) -> Option<&Variant> {
        self.variants.last().map(Arc::as_ref)
    }

    pub fn launch(&mut self, name: &str, config: LaunchConfig, arguments: &[Value]) -> Outcome {
        let views: Vec<_> = arguments
            .iter()
            .filter_map(|value| if let Value::Array(view) = value { Some(view) } else { None })
            .collect();
        let uploads = self.upload(&views)?;
        let arrays = views.iter().map(|view| self.device_view(view, &uploads)).collect::<Outcome<Vec<_>>>()?;
        let mut arrays = arrays.iter();
        let args = arguments.iter().map(|value| match value {
            Value::Array(_) => Ok(Arg::Array(arrays.next().expect("there is one for each view"))),
            _ => scalar(value),
        });
        let args = args.collect::<Outcome<Vec<_>>>()?;

        let kernel = self.kernel(name, &args)?;
        let variant = kernel.launch(&self.device, config, &args).map_err(text)?;
        self.device.synchronize().map_err(text)?;
        self.variants.retain(|known| !Arc::ptr_eq(known, &variant));
        self.variants.push(variant);

        let written: Vec<_> = views.iter().zip(kernel.written()).filter(|pair| *pair.1).map(|pair| *pair.0).collect();
        uploads.iter().try_for_each(|upload| self.download(upload, &written))
    }

    fn kernel(&mut self, name: &str, args: &[Arg]) -> Outcome<Rc<Kernel>> {
        let key = (name.to_owned(), Signature::of(args));
        if let Some(kernel) = self.kernels.get(&key) {
            return Ok(kernel.clone());
        }
        let fresh = self.compiler.clone().kernel(name).load_for(&self.source, args).map_err(text)?;
        let same = self.kernels.values().find(|known| known.name() == name && known.signature() == fresh.signature());
        let kernel = same.cloned().unwrap_or_else(|| Rc::new(fresh));
        self.kernels.insert(key, kernel.clone());
        Ok(kernel)
    }

    /// `sim-tuned` checks each access against its allocation, reads too. Canaries would only blunt that.
    fn margin(&self) -> usize {
        if self.kind() == DeviceKind::SimTuned { 0 } else { CANARY_BYTES }
    }

    fn upload(&mut self, views: &[&View]) -> Outcome<Vec<Upload>> {
        for buffer in self.buffers.drain(..) {
            buffer.before.replace(buffer.now.borrow().clone());
        }
        let canary = vec![CANARY; self.margin()];
        let mut uploads: Vec<Upload> = Vec::new();
        for view in views {
            if !uploads.iter().any(|upload| Rc::ptr_eq(&upload.buffer, &view.buffer)) {
                let bytes = [&canary[..], &view.buffer.now.borrow(), &canary].concat();
                let array = DeviceArray::from_bytes(&self.device, Scalar::U8, &[bytes.len()], Layout::C, &bytes)
                    .map_err(text)?;
                self.buffers.push(view.buffer.clone());
                uploads.push(Upload { buffer: view.buffer.clone(), bytes, array });
            }
        }
        Ok(uploads)
    }

    fn device_view(&self, view: &View, uploads: &[Upload]) -> Outcome<DeviceArray> {
        let upload = uploads.iter().find(|upload| Rc::ptr_eq(&upload.buffer, &view.buffer)).expect("all are uploaded");
        let offset = self.margin() as isize + view.offset;
        upload.array.view(offset, view.element, &view.shape, &view.strides).map_err(text)
    }

    fn download(&self, upload: &Upload, written: &[&View]) -> Outcome {
        let (after, margin) = (upload.array.to_bytes(Layout::C).map_err(text)?, self.margin());
        let mut allowed = upload.bytes.clone();
        for view in written.iter().filter(|view| Rc::ptr_eq(&view.buffer, &upload.buffer)) {
            for offset in view.offsets() {
                let element = margin + offset..margin + offset + view.element.bytes();
                allowed[element.clone()].copy_from_slice(&after[element]);
            }
        }
        if let Some(at) = allowed.iter().zip(&after).position(|(allowed, after)| allowed != after) {
            let at = at as isize - margin as isize;
            return Err(format!("the launch changed byte {at} of an array, outside every view that it writes"));
        }
        upload.buffer.now.replace(after[margin..after.len() - margin].to_vec());
        Ok(())
    }
}

fn scalar<'a>(value: &Value) -> Outcome<Arg<'a>> {
    let number = value.number()?;
    let scalar = match (value, number) {
        (Value::Typed(_, scalar), _) => *scalar,
        (_, Number::Bool(_)) => Scalar::Bool,
        (_, Number::Int(whole)) if whole > i64::MAX.into() => Scalar::U64,
        (_, Number::Int(_)) => Scalar::I64,
        (_, Number::Float(_)) => Scalar::F64,
    };
    Ok(Arg::Scalar(match number.whole() {
        Some(whole) => kdrv_runtime::Number::from_int(scalar, whole),
        None => kdrv_runtime::Number::from_float(scalar, number.float()),
    }))
}

fn text(error: impl ToString) -> String {
    error.to_string()
}
