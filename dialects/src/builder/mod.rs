//! Makes ops, one call each. It checks nothing: `Module::verify` does.

mod array;
mod control;
mod num;
mod simt;
mod threads;

pub use self::array::Mapped;
use crate::{Attr, Block, Location, Module, Op, Type, Value, ValueMap};

/// A place to put ops, and the location to give them.
#[derive(Clone, Copy)]
pub struct Builder<'m> {
    block: Block<'m>,
    before: Option<Op<'m>>,
    location: Location<'m>,
}

/// Any op, for those that have no method of their own.
#[derive(Clone, Copy, Default)]
pub struct OpSpec<'a, 'm> {
    pub name: &'a str,
    pub operands: &'a [Value<'m>],
    pub results: &'a [Type],
    pub attrs: &'a [(&'a str, Attr)],
    /// The one block of each region, which the op takes over.
    pub regions: &'a [Option<Block<'m>>],
}

impl<'m> Builder<'m> {
    pub fn at_end(block: Block<'m>, location: Location<'m>) -> Builder<'m> {
        Builder { block, before: None, location }
    }

    /// Puts ops just before `op`, with its location.
    pub fn before(op: Op<'m>) -> Builder<'m> {
        Builder { block: op.parent_block(), before: Some(op), location: op.location() }
    }

    /// The same place, with another location.
    pub fn at(self, location: Location<'m>) -> Builder<'m> {
        Builder { location, ..self }
    }

    /// The end of another block, with the same location.
    pub fn inside(self, block: Block<'m>) -> Builder<'m> {
        Builder::at_end(block, self.location)
    }

    /// The end of a new block, for an op yet to be made.
    pub fn nested(self, arguments: &[Type]) -> Builder<'m> {
        self.inside(self.module().block(arguments))
    }

    pub fn module(self) -> &'m Module {
        self.block.module()
    }

    pub fn block(self) -> Block<'m> {
        self.block
    }

    pub fn location(self) -> Location<'m> {
        self.location
    }

    pub fn op(self, spec: OpSpec<'_, 'm>) -> Op<'m> {
        self.placed(self.block.create(self.location, &spec))
    }

    /// An op with one result and no regions.
    pub fn value(self, name: &str, operands: &[Value<'m>], ty: impl Into<Type>, attrs: &[(&str, Attr)]) -> Value<'m> {
        self.op(OpSpec { name, operands, results: &[ty.into()], attrs, regions: &[] }).result()
    }

    /// An op with no results and no regions.
    pub fn effect(self, name: &str, operands: &[Value<'m>], attrs: &[(&str, Attr)]) -> Op<'m> {
        self.op(OpSpec { name, operands, attrs, ..OpSpec::default() })
    }

    /// A deep copy of `op`, at its own location, that uses the values of `map`. Its results join `map`.
    pub fn copy(self, op: Op<'m>, map: &mut ValueMap<'m>) -> Op<'m> {
        self.placed(self.block.append_copy(op, map))
    }

    /// Copies the ops of `block` but its terminator, and gives what stands for that terminator's operands.
    pub fn copy_body(self, block: Block<'m>, map: &mut ValueMap<'m>) -> Vec<Value<'m>> {
        for op in block.body() {
            self.copy(op, map);
        }
        map.all(&block.yielded())
    }

    /// Computes `value` again here, as far as it is computed inside `around`. Those ops must be pure.
    pub fn copy_out(self, around: Op<'m>, value: Value<'m>, map: &mut ValueMap<'m>) -> Value<'m> {
        if let Some(op) = value.defining_op().filter(|_| value.is_defined_inside(around) && !map.contains(value)) {
            for operand in op.operands() {
                self.copy_out(around, operand, map);
            }
            self.copy(op, map);
        }
        map.get(value)
    }

    /// Moves an existing op here.
    pub fn take(self, op: Op<'m>) {
        self.block.append(op);
        self.placed(op);
    }

    fn placed(self, op: Op<'m>) -> Op<'m> {
        if let Some(before) = self.before {
            op.move_before(before);
        }
        op
    }
}

/// The attribute that holds an op's keyword.
fn kind(position: usize) -> (&'static str, Attr) {
    ("kind", Attr::i32(position))
}

fn types_of(values: &[Value<'_>]) -> Vec<Type> {
    values.iter().map(|value| value.ty()).collect()
}
