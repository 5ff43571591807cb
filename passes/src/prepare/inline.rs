//! Replaces each call with the body of its function, so that facts about arrays and indices reach it.

use std::collections::HashMap;

use kdrv_dialects::{Builder, Op, ValueMap, View};

use crate::Result;

/// Calls that fan out grow exponentially, and should fail rather than hang.
const MAX_OPS: usize = 500_000;

struct Call<'m> {
    op: Op<'m>,
    /// The functions through which the kernel reached it.
    callers: Vec<Op<'m>>,
}

pub fn inline_calls(kernel: Op<'_>) -> Result {
    let functions: HashMap<_, _> = kernel.module().body().ops().into_iter().map(|op| (op.symbol(), op)).collect();
    let calls = kernel.walk().into_iter().filter(|op| op.view() == View::Call);
    let mut pending: Vec<_> = calls.map(|op| Call { op, callers: Vec::new() }).collect();
    let mut size = 0;
    while let Some(Call { op: call, mut callers }) = pending.pop() {
        let callee = functions.get(&call.attr("callee").and_then(|name| name.into_string()));
        let &callee = callee.ok_or_else(|| call.location().error("this calls a function that is not defined"))?;
        if callers.contains(&callee) {
            return Err(call.location().error("recursion is not supported").with_help("write the function as a loop"));
        }
        callers.push(callee);
        let fastmath = callers.iter().any(|function| function.attr("simt.fastmath").is_some());

        let mut map = ValueMap::default();
        map.set_all(&callee.body().arguments(), &call.operands());
        for op in callee.body().body().into_iter().flat_map(|op| Builder::before(call).copy(op, &mut map).walk()) {
            size += 1;
            op.set_location(op.location().called_from(call.location()));
            if op.view() == View::Call {
                pending.push(Call { op, callers: callers.clone() });
            } else if fastmath {
                super::approximate(op);
            }
        }
        call.replace_with(&map.all(&callee.body().yielded()));
        if size > MAX_OPS {
            return Err(kernel
                .location()
                .error(format!("this kernel has over {MAX_OPS} operations once its calls are inlined")));
        }
    }
    Ok(())
}
