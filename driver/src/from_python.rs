//! Chooses kernels and signatures from a Python file, and has the front end emit them.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use kdrv_dialects::{Context, Diagnostic, KernelOptions, Module, Value};
use kdrv_frontend::{Declared, Function, Kind, Reading, Uses};
use kdrv_runtime::Signature;

use crate::{
    Compiler, Error, ForeignCode, Linkage, Source, Stage,
    array::from_file,
    selection::Selection,
    unit::{TUNED_SUFFIX, Unit},
};

/// Names that `ptxas` or the CUDA driver keep for themselves.
const RESERVED: &[&str] = &["_", "WARP_SZ", "function_name", "inlined_at", "vprintf", "malloc", "free", "__assertfail"];

/// NumPy's limit, and that of the dialects.
const MOST_AXES: usize = 64;

pub(crate) fn read(compiler: &Compiler, source: &Source, selection: Selection<'_>) -> Result<Unit, Error> {
    let (fused, folder, definitions) = (compiler.kernel.as_deref(), source.folder.as_deref(), &compiler.definitions);
    let mut kernels =
        kdrv_frontend::read_functions(&source.name, &source.text, Reading { fused, folder, definitions })?;
    let names: Vec<_> = kernels.iter().map(|kernel| kernel.name.as_str()).collect();
    if let Some(sole) = compiler.sole_kernel(source, &names, selection)?.map(str::to_owned) {
        kernels.retain(|kernel| kernel.name == sole);
    }

    let module = Module::new(&Context::shared());
    let mut symbols = Symbols::new(kernels.iter().map(|kernel| kernel.name.as_str()));
    let (mut skipped, mut linkages) = (Vec::new(), HashMap::<_, Linkage>::new());
    for kernel in &kernels {
        let declared = kernel.declared.clone()?;
        if declared.kind != Kind::Kernel {
            let emitted =
                from_file::emit(compiler, &module, kernel, &declared, selection, || symbols.next(&kernel.name))?;
            skipped.extend(emitted.is_empty().then(|| kernel.name.clone()));
            for uses in &emitted {
                link(linkages.entry(kernel.name.clone()).or_default(), source, &declared, uses)?;
            }
            continue;
        }
        let signatures = compiler.signature.clone().map_or(declared.signatures.clone(), |signature| vec![signature]);
        let signatures = selection.narrow(&kernel.name, signatures)?;
        if signatures.is_empty() {
            skipped.push(kernel.name.clone());
        }
        for signature in &signatures {
            let symbol = symbols.next(&kernel.name);
            let uses = kdrv_frontend::emit_kernel(&module, &kernel.function, signature, &declared.options, &symbol)?;
            link(linkages.entry(kernel.name.clone()).or_default(), source, &declared, &uses)?;
            // A factory's kernel goes by the name that the file binds it to, not by that of its `def`.
            if let Some(op) = module.symbol(&symbol) {
                op.set_entry(&kdrv_dialects::Entry { name: kernel.name.clone(), ..op.entry()? });
            }
        }
    }
    if skipped.len() == kernels.len() {
        return Err(missing_signature(&kernels[0], kernels.len() > 1).into());
    }
    Ok(Unit { skipped, linkages, ..finish(compiler, module)? })
}

/// Adds the files that a decorator names, and those of the foreign functions that its function calls.
fn link(linkage: &mut Linkage, source: &Source, declared: &Declared, uses: &Uses) -> Result<(), Error> {
    let mut files = declared.link.clone();
    let declarations = uses.foreign.iter().filter_map(|handle| handle.downcast_ref::<(Vec<String>, bool)>());
    for (own_files, cooperative) in declarations {
        files.extend_from_slice(own_files);
        linkage.cooperative |= cooperative;
    }
    for file in &files {
        linkage.add(ForeignCode::named_in(&source.name, file)?);
    }
    Ok(())
}

pub(crate) fn emit(
    function: &Arc<Function>,
    signature: &Signature,
    options: &KernelOptions,
) -> Result<(Module, Uses), Error> {
    let module = Module::new(&Context::shared());
    let symbol = Symbols::new([function.name()]).next(function.name());
    let uses = kdrv_frontend::emit_kernel(&module, function, signature, options, &symbol)?;
    Ok((module, uses))
}

pub(crate) fn finish(compiler: &Compiler, mut module: Module) -> Result<Unit, Error> {
    module.sweep();
    check_ranks(&module)?;
    module.verify().map_err(|invalid| Error::from(invalid).into_bug())?;
    Unit::new(compiler, module, Stage::Array)
}

/// MLIR would build a type of more axes, and then refuse to read it back.
pub(crate) fn check_ranks(module: &Module) -> Result<(), Diagnostic> {
    for op in module.body().walk() {
        let values = match op.name() {
            "simt.kernel" | "array.func" => op.body().arguments(),
            "simt.view" | "array.map" | "array.apply" => op.results(),
            _ => continue,
        };
        if let Some(rank) = values.into_iter().map(Value::rank).find(|&rank| rank > MOST_AXES) {
            return Err(op.location().error(format!("an array here has {rank} axes, and the limit is {MOST_AXES}")));
        }
    }
    Ok(())
}

fn missing_signature(kernel: &kdrv_frontend::Kernel, among_others: bool) -> Diagnostic {
    let choice = if among_others { format!("--kernel {} ", kernel.name) } else { String::new() };
    let advice = |signature| format!("correct the types in this and pass it: {choice}--signature \"{signature}\"");
    let error = Diagnostic::new(format!("the types of the arguments of `{}` are not known", kernel.name));
    let error = error.at(kernel.function.span());
    if kernel.declared.as_ref().is_ok_and(|declared| declared.kind == Kind::Fused) {
        return error.with_help(advice(kernel.function.suggested_array_signature()));
    }
    let help = format!("give one there, or {}", advice(kernel.function.suggested_signature()));
    error.with_label("its decorator has no signature").with_help(help)
}

/// Hands out entry names that PTX accepts, and that clash with no other entry or its tuned twin.
struct Symbols {
    taken: HashSet<String>,
    /// The kernels' own names, which no made-up name may take from them.
    promised: HashSet<String>,
}

impl Symbols {
    fn new<'a>(kernels: impl IntoIterator<Item = &'a str>) -> Self {
        let taken = RESERVED.iter().map(|&name| name.to_owned()).collect();
        Self { taken, promised: kernels.into_iter().map(spelt_for_ptx).collect() }
    }

    /// The kernel's own name the first time, and then `NAME__2`, `NAME__3` and so on.
    fn next(&mut self, kernel: &str) -> String {
        let own = spelt_for_ptx(kernel);
        let (mut symbol, mut count) = (own.clone(), 1);
        let twin = |symbol: &str| format!("{symbol}{TUNED_SUFFIX}");
        while self.taken.contains(&symbol)
            || self.taken.contains(&twin(&symbol))
            || (symbol != own && self.promised.contains(&symbol))
        {
            count += 1;
            symbol = format!("{own}__{count}");
        }
        self.taken.extend([twin(&symbol), symbol.clone()]);
        symbol
    }
}

fn spelt_for_ptx(name: &str) -> String {
    let spell = |c: char| if c == '_' || c.is_ascii_alphanumeric() { c.into() } else { format!("_u{:04x}", c as u32) };
    name.chars().map(spell).collect()
}
