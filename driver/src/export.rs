//! A function compiled for someone else to launch or to link, with the parameters that Numba would give it.
//!
//! A device function arrives inside a kernel that calls it, and hands its result to the foreign function [`RESULT`].

use std::sync::Arc;

use kdrv_dialects::{Attr, Builder, KernelOptions, Module, Op, OpSpec, Scalar, Type, Value};
use kdrv_frontend::{Function, Uses};
use kdrv_passes::Checks;
use kdrv_runtime::{ArgType, Signature};

use crate::{
    Compiler, Error, ErrorKind, from_python, llvm::DeviceModule, stack::with_room, unit::pipeline_of,
    variant::kernel_removed,
};

/// `python/kdrv/cuda/_compile.py` declares it.
const RESULT: &str = "kdrv_result";
/// A C name cannot clash with it.
const BODY: &str = "kdrv$$body";
const POINTER: Type = Type::Pointer(0);
const I32: Type = Type::Int(32);
const I64: Type = Type::Int(64);

/// How the caller passes what kdrv takes as an array.
#[derive(Clone, Copy, Debug)]
pub struct Passing {
    /// Whether an owner, a parent, a count and an item size come before the address, as they do for Numba's arrays.
    pub has_header: bool,
    /// The length of a last axis that the caller does not pass: a record's bytes, or 0 for a pointer.
    pub hidden_extent: Option<i64>,
}

/// How the function is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// By a launch.
    Kernel,
    /// It takes a pointer to its result first, and returns 0.
    Numba,
    /// It returns its result.
    C,
}

/// What to make of a function.
#[derive(Debug)]
pub struct Export {
    /// The name in the PTX, if it is not to be the kernel's own.
    pub symbol: Option<String>,
    /// How it is called.
    pub convention: Convention,
    /// What a device function returns.
    pub result: Option<Scalar>,
    /// One for each array of the signature.
    pub arrays: Vec<Passing>,
    /// LLVM IR in place of PTX.
    pub as_llvm: bool,
}

impl Compiler {
    /// The types of the values that are returned by the one call that the kernel `caller` makes, and its typed IR.
    #[doc(hidden)]
    pub fn type_call(
        &self,
        caller: &Arc<Function>,
        signature: &Signature,
        options: &KernelOptions,
    ) -> Result<(Vec<Option<Scalar>>, String), Error> {
        let (module, _) = from_python::emit(caller, signature, options)?;
        let results = sole_call(&module).map(Op::results).unwrap_or_default();
        let functions = module.body().ops().into_iter().filter(|op| op.name() == "simt.func");
        Ok((results.into_iter().map(Value::scalar).collect(), functions.map(|op| op.to_text(false) + "\n").collect()))
    }

    /// Compiles a live function with no launch facts.
    #[doc(hidden)]
    pub fn export(
        &self,
        function: &Arc<Function>,
        signature: &Signature,
        options: &KernelOptions,
        export: &Export,
    ) -> Result<(String, Uses), Error> {
        let options = KernelOptions { pipeline: Some("none".into()), ..options.clone() };
        let (module, uses) = from_python::emit(function, signature, &options)?;
        if !uses.arrays.is_empty() {
            let message = "code that reads a device array from its globals cannot be compiled to stand alone";
            return Err(Error::new(ErrorKind::Input, message).with_help("pass the array as an argument"));
        }
        Ok((with_room(|| self.lower_export(module, export))?, uses))
    }

    fn lower_export(&self, module: Module, export: &Export) -> Result<String, Error> {
        if export.convention != Convention::Kernel {
            hide_caller(&module);
        }
        let mut unit = from_python::finish(self, module)?;
        let (_, entry) = unit.module.entries()?.pop().ok_or_else(kernel_removed)?;
        let pipeline = pipeline_of(self, &entry)?;
        unit.prepare(&pipeline)?;
        unit.tune(self, &pipeline)?;
        unit.lower_to_gpu(Checks::None)?;
        let (symbol, entry) = unit.module.entries()?.pop().ok_or_else(kernel_removed)?;
        let symbol = export.symbol.clone().unwrap_or(symbol);
        if entry.needs.foreign.contains(&symbol) {
            return Err(Error::new(
                ErrorKind::Input,
                format!("`{symbol}` is also the name of a function that it calls"),
            ));
        }
        take_numbas_parameters(&unit.module, &entry.signature, &symbol, export)?;
        kdrv_passes::to_nvvm(&mut unit.module, &mut unit.context)?;
        if export.convention != Convention::Kernel {
            add_public_function(unit.module.symbol(BODY).ok_or_else(kernel_removed)?, &symbol, export);
        }
        if entry.options.lineinfo || entry.options.debug {
            unit.module.attach_lines(&unit.module.body().ops());
        }
        let llvm = DeviceModule::new(&unit.module, unit.arch, &self.toolkit, "", &entry.needs.foreign)?;
        if export.as_llvm { Ok(llvm.to_text()) } else { llvm.into_ptx() }
    }
}

fn sole_call(module: &Module) -> Option<Op<'_>> {
    module.kernels().pop()?.body().walk().into_iter().find(|op| op.name() == "simt.call")
}

/// Gives the kernel the place of the function that it calls, so that line tables name only the user's files.
fn hide_caller(module: &Module) {
    let callee = sole_call(module).and_then(|call| module.symbol(&call.text("callee")));
    if let (Some(callee), Some(kernel)) = (callee, module.kernels().pop()) {
        kernel.body().walk().into_iter().chain([kernel]).for_each(|op| op.set_location(callee.location()));
    }
}

/// Replaces the `gpu.func` of the kernel. That of a device function writes its result through a first parameter.
fn take_numbas_parameters(module: &Module, signature: &Signature, symbol: &str, export: &Export) -> Result<(), Error> {
    let old = module.kernels().pop().ok_or_else(kernel_removed)?;
    let is_kernel = export.convention == Convention::Kernel;
    let b = Builder::before(old).nested(&[]);
    let result = (!is_kernel).then(|| b.block().add_argument(POINTER));
    let (mut parts, mut arrays) = (old.body().arguments().into_iter(), export.arrays.iter());
    let mut give = |constant: Option<i64>| {
        let part = parts.next().expect("a function has a parameter for each part of its signature");
        part.replace_with(constant.map_or_else(
            || b.block().add_argument(part.ty()),
            |value| b.value("arith.constant", &[], I64, &[("value", Attr::Int(value.into(), I64))]),
        ));
    };
    for arg in &signature.args {
        let ArgType::Array(array) = arg else {
            (0..if matches!(arg, ArgType::Scalar(ty) if ty.is_complex()) { 2 } else { 1 }).for_each(|_| give(None));
            continue;
        };
        let passing = arrays.next().ok_or_else(|| Error::internal("an array's passing is not given"))?;
        for ty in [POINTER, POINTER, I64, I64].into_iter().filter(|_| passing.has_header) {
            b.block().add_argument(ty);
        }
        give(None);
        let stride = passing.hidden_extent.map(|_| i64::from(array.element.bits().div_ceil(8)));
        for hidden in [passing.hidden_extent, stride] {
            (1..=array.rank).for_each(|axis| give(hidden.filter(|_| axis == array.rank)));
        }
    }
    old.body().ops().into_iter().for_each(|op| b.take(op));
    if let (Some(address), Some(ty)) = (result, export.result) {
        let is_result = |op: &Op<'_>| op.name() == "simt.native" && op.text("callee") == RESULT;
        b.block().walk().into_iter().filter(is_result).for_each(|call| store_result(call, address, ty));
    }

    let types: Vec<_> = b.block().arguments().into_iter().map(Value::ty).collect();
    let kept = old.attrs().into_iter().filter(|(name, _)| match name.as_str() {
        "gpu.kernel" | "simt.entry" => is_kernel,
        other => other == "simt.flush_denormals",
    });
    let kept: Vec<_> = kept.collect();
    let mut attrs: Vec<_> = kept.iter().map(|(name, attr)| (name.as_str(), attr.clone())).collect();
    attrs.push(("sym_name", Attr::str(if is_kernel { symbol } else { BODY })));
    attrs.push(("function_type", Attr::Type(module.function_type(&types, &[]))));
    Builder::before(old).op(OpSpec {
        name: "gpu.func",
        attrs: &attrs,
        regions: &[Some(b.block())],
        ..OpSpec::default()
    });
    old.erase();
    Ok(())
}

/// The type in memory of a number, or of each part of a complex one.
fn stored_part(ty: Scalar) -> Type {
    match ty {
        Scalar::C64 => Scalar::F32.into(),
        Scalar::C128 => Scalar::F64.into(),
        _ if ty.is_float() => ty.into(),
        _ => Type::Int(ty.bits().max(8)),
    }
}

/// The first operand of `call` is where a foreign function would put its own result.
fn store_result<'m>(call: Op<'m>, address: Value<'m>, ty: Scalar) {
    let (b, stored) = (Builder::before(call), stored_part(ty));
    for (position, part) in call.operands().into_iter().skip(1).enumerate() {
        let part = if part.ty() == stored { part } else { b.value("arith.trunci", &[part], stored, &[]) };
        let attrs = [("elem_type", Attr::Type(stored)), ("rawConstantIndices", Attr::I32s(vec![position as i32]))];
        b.effect("llvm.store", &[part, b.value("llvm.getelementptr", &[address], POINTER, &attrs)], &[]);
    }
    call.erase();
}

/// Adds the `llvm.func` that others call. LLVM inlines `body` into it.
fn add_public_function(body: Op<'_>, symbol: &str, export: &Export) {
    body.set_attr("always_inline", &Attr::Unit);
    let (module, is_c) = (body.module(), export.convention == Convention::C);
    let types: Vec<_> = body.blocks()[0].arguments().into_iter().skip(is_c.into()).map(Value::ty).collect();
    let top = Builder::at_end(module.body(), body.location());
    let b = top.nested(&types);
    let integer = |value| b.value("llvm.mlir.constant", &[], I32, &[("value", Attr::i32(value))]);
    let slot = [("elem_type", Attr::Type(I64)), ("alignment", Attr::i64(16))];
    let slot = is_c.then(|| b.value("llvm.alloca", &[integer(2)], POINTER, &slot));
    let operands: Vec<_> = slot.into_iter().chain(b.block().arguments()).collect();
    let attrs = [
        ("callee", Attr::Symbol(BODY.into())),
        ("operandSegmentSizes", Attr::I32s(vec![operands.len() as i32, 0])),
        ("op_bundle_sizes", Attr::I32s(Vec::new())),
    ];
    b.effect("llvm.call", &operands, &attrs);
    let returned = match slot {
        None => Some(integer(0)),
        Some(slot) => export.result.map(|ty| load_result(b, slot, ty)),
    };
    b.effect("llvm.return", returned.as_slice(), &[]);

    let ty = module.llvm_function_type(&types, returned.map(Value::ty));
    let mut attrs =
        vec![("sym_name", Attr::str(symbol)), ("function_type", Attr::Type(ty)), ("convergent", Attr::Unit)];
    attrs.extend(body.attr("denormal_fp_math_f32").map(|mode| ("denormal_fp_math_f32", mode)));
    top.op(OpSpec { name: "llvm.func", attrs: &attrs, regions: &[Some(b.block())], ..OpSpec::default() });
}

fn load_result<'m>(b: Builder<'m>, slot: Value<'m>, ty: Scalar) -> Value<'m> {
    let part = stored_part(ty);
    let stored = if ty.is_complex() { b.module().llvm_struct_type(&[part, part]) } else { part };
    let value = b.value("llvm.load", &[slot], stored, &[]);
    match stored {
        // PTX returns nothing narrower than 32 bits.
        Type::Int(..32) => b.value(if ty.is_signed() { "llvm.sext" } else { "llvm.zext" }, &[value], I32, &[]),
        _ => value,
    }
}
