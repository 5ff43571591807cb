//! The values already computed at a point, so that none is computed twice.

use std::collections::HashMap;

use kdrv_dialects::{Effect, Op, Type, Value};

/// What makes two ops equal. For a load, the last part says which stores came before.
pub type Key<'m> = (&'m str, usize, Type, Vec<Value<'m>>, usize);

#[derive(Default)]
pub struct Available<'m> {
    values: HashMap<Key<'m>, Value<'m>>,
    added: Vec<Key<'m>>,
    /// The number of the last store on the way here, and of the last one seen anywhere.
    epoch: usize,
    last_epoch: usize,
}

/// The state to go back to at the end of a block.
pub struct Scope(usize, usize);

impl<'m> Available<'m> {
    /// An earlier value that equals the result of `op`. If there is none, that result becomes available.
    pub fn find_or_add(&mut self, op: Op<'m>) -> Option<Value<'m>> {
        let epoch = match op.own_effect() {
            Effect::Pure => 0,
            Effect::Read => self.epoch,
            _ => return None,
        };
        let &[result] = &op.results()[..] else { return None };
        let key = (op.name(), op.attrs_id(), result.ty(), op.operands(), epoch);
        let found = self.values.get(&key).copied();
        if found.is_none() {
            self.values.insert(key.clone(), result);
            self.added.push(key);
        }
        found
    }

    pub fn forget_loads(&mut self) {
        self.last_epoch += 1;
        self.epoch = self.last_epoch;
    }

    pub fn enter(&self) -> Scope {
        Scope(self.added.len(), self.epoch)
    }

    pub fn leave(&mut self, Scope(count, epoch): Scope) {
        for key in self.added.drain(count..) {
            self.values.remove(&key);
        }
        self.epoch = epoch;
    }
}
