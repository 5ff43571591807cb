//! Copies a kernel for the launches that have certain facts.

use kdrv_dialects::{Attr, Builder, Module, Op, ValueMap, View};
use kdrv_runtime::Facts;

use crate::Result;

/// Appends a copy of `kernel` called `symbol`, which may assume `facts`.
pub fn add_variant<'m>(module: &'m Module, kernel: Op<'m>, symbol: &str, facts: &Facts) -> Result {
    let mut entry = kernel.entry()?;
    if module.symbol(symbol).is_some() {
        let error =
            kernel.location().error(format!("a variant of `{}` needs the name `{symbol}`, which is taken", entry.name));
        return Err(error.with_help("rename one of the kernels"));
    }
    entry.facts = facts.clone();
    let variant = Builder::at_end(module.body(), kernel.location()).copy(kernel, &mut ValueMap::default());
    variant.set_attr("sym_name", &Attr::str(symbol));
    variant.set_entry(&entry);
    Ok(())
}

/// The block shape to assume ahead of time, from the axes that the kernel reads.
pub fn usual_block(kernel: Op<'_>) -> [u32; 3] {
    let axis = |op: Op<'_>| if let View::Index(_, axis) = op.view() { Some(axis) } else { None };
    [[256, 1, 1], [16, 16, 1], [8, 8, 4]][kernel.walk().into_iter().filter_map(axis).max().unwrap_or(0)]
}
