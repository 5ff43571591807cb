//! Reading, moving and erasing ops.

use mlir_sys::*;

use super::{Attr, Block, Location, Module, Value, ffi, handle};

handle! {
    /// An operation. It always lies in a block, unless it is the module.
    Op(MlirOperation)
}

impl<'m> Op<'m> {
    pub(super) fn non_null(raw: MlirOperation, module: &'m Module) -> Option<Op<'m>> {
        (!raw.ptr.is_null()).then_some(Op { raw, module })
    }

    pub fn name(self) -> &'m str {
        // SAFETY: the context owns the name.
        std::str::from_utf8(unsafe { ffi::bytes(mlirIdentifierStr(mlirOperationGetName(self.raw))) }).unwrap_or("")
    }

    pub fn location(self) -> Location<'m> {
        // SAFETY: the op is alive.
        Location { raw: unsafe { mlirOperationGetLocation(self.raw) }, module: self.module }
    }

    pub fn set_location(self, location: Location<'m>) {
        // SAFETY: both are alive.
        unsafe { mlirOperationSetLocation(self.raw, location.raw) }
    }

    pub fn operands(self) -> Vec<Value<'m>> {
        // SAFETY: the op is alive.
        (0..unsafe { mlirOperationGetNumOperands(self.raw) } as usize).map(|index| self.operand(index)).collect()
    }

    pub fn operand(self, index: usize) -> Value<'m> {
        // SAFETY: the position is checked, and so is an operand whose definition was swept away.
        unsafe {
            assert!((index as isize) < mlirOperationGetNumOperands(self.raw), "{} lacks an operand", self.name());
            let raw = mlirOperationGetOperand(self.raw, index as isize);
            assert!(!raw.ptr.is_null(), "{} uses a value that was erased", self.name());
            Value { raw, module: self.module }
        }
    }

    pub fn set_operands(self, operands: &[Value<'m>]) {
        let operands: Vec<_> = operands.iter().map(|value| value.raw).collect();
        // SAFETY: the length is that of the vector. An op made with no operands has no room for any, and is skipped.
        unsafe {
            if !operands.is_empty() || mlirOperationGetNumOperands(self.raw) > 0 {
                mlirOperationSetOperands(self.raw, operands.len() as isize, operands.as_ptr());
            }
        }
    }

    pub fn results(self) -> Vec<Value<'m>> {
        // SAFETY: the positions are below the count.
        unsafe {
            let result = |index| Value { raw: mlirOperationGetResult(self.raw, index), module: self.module };
            (0..mlirOperationGetNumResults(self.raw)).map(result).collect()
        }
    }

    /// The first result.
    pub fn result(self) -> Value<'m> {
        // SAFETY: the position is checked.
        unsafe {
            assert!(mlirOperationGetNumResults(self.raw) > 0, "{} has no result", self.name());
            Value { raw: mlirOperationGetResult(self.raw, 0), module: self.module }
        }
    }

    pub fn attr(self, name: &str) -> Option<Attr> {
        // SAFETY: the op is alive.
        let raw = unsafe { mlirOperationGetAttributeByName(self.raw, ffi::string_ref(name)) };
        (!raw.ptr.is_null()).then(|| self.module.read_attr(raw))
    }

    /// Far cheaper than `attr`, which reads all of it.
    pub fn has_attr(self, name: &str) -> bool {
        // SAFETY: the op is alive.
        !unsafe { mlirOperationGetAttributeByName(self.raw, ffi::string_ref(name)) }.ptr.is_null()
    }

    pub fn attrs(self) -> Vec<(String, Attr)> {
        // SAFETY: the positions are below the count.
        unsafe {
            let attr = |index| self.module.read_named(mlirOperationGetAttribute(self.raw, index));
            (0..mlirOperationGetNumAttributes(self.raw)).map(attr).collect()
        }
    }

    /// A number that is the same for ops of one name with equal attributes, and for no others.
    pub fn attrs_id(self) -> usize {
        // SAFETY: the positions are below the count, and the context keeps the dictionary at one address.
        unsafe {
            let count = mlirOperationGetNumAttributes(self.raw);
            let attrs: Vec<_> = (0..count).map(|index| mlirOperationGetAttribute(self.raw, index)).collect();
            mlirDictionaryAttrGet(self.module.context().raw(), count, attrs.as_ptr()).ptr as usize
        }
    }

    pub fn set_attr(self, name: &str, attr: &Attr) {
        // SAFETY: the op is alive.
        unsafe { mlirOperationSetAttributeByName(self.raw, ffi::string_ref(name), self.module.raw_attr(attr)) }
    }

    /// Makes a discardable attribute the op's own, if the op defines one of that name, as parsing its text would.
    pub fn adopt_attr(self, name: &str) {
        let name = ffi::string_ref(name);
        // SAFETY: the op is alive, and the context keeps the attribute after its removal.
        unsafe {
            let attr = mlirOperationGetDiscardableAttributeByName(self.raw, name);
            if !attr.ptr.is_null() {
                mlirOperationRemoveDiscardableAttributeByName(self.raw, name);
                mlirOperationSetAttributeByName(self.raw, name, attr);
            }
        }
    }

    /// The text of a string or symbol attribute, or nothing if there is none.
    pub fn text(self, name: &str) -> String {
        self.attr(name).and_then(Attr::into_string).unwrap_or_default()
    }

    /// The name of a function or a global.
    pub fn symbol(self) -> Option<String> {
        self.attr("sym_name")?.into_string()
    }

    /// The first block of each region, or `None` where a region is empty.
    pub fn regions(self) -> Vec<Option<Block<'m>>> {
        // SAFETY: the positions are below the count.
        unsafe {
            let first = |index| mlirRegionGetFirstBlock(mlirOperationGetRegion(self.raw, index));
            let block = |raw: MlirBlock| (!raw.ptr.is_null()).then_some(Block { raw, module: self.module });
            (0..mlirOperationGetNumRegions(self.raw)).map(first).map(block).collect()
        }
    }

    /// Every block of every region.
    pub fn blocks(self) -> Vec<Block<'m>> {
        let next = |block: &Block<'m>| {
            // SAFETY: the block is alive, and in a region.
            let raw = unsafe { mlirBlockGetNextInRegion(block.raw) };
            (!raw.ptr.is_null()).then_some(Block { raw, module: self.module })
        };
        self.regions().into_iter().flat_map(|first| std::iter::successors(first, next)).collect()
    }

    /// The first block of an op that must have one.
    pub fn body(self) -> Block<'m> {
        self.blocks()[0]
    }

    /// The op and every op nested in it, each before those that it holds.
    pub fn walk(self) -> Vec<Op<'m>> {
        std::iter::once(self).chain(self.blocks().into_iter().flat_map(Block::walk)).collect()
    }

    pub fn parent_block(self) -> Block<'m> {
        // SAFETY: the op is alive.
        let raw = unsafe { mlirOperationGetBlock(self.raw) };
        assert!(!raw.ptr.is_null(), "the module lies in no block");
        Block { raw, module: self.module }
    }

    pub fn parent_op(self) -> Option<Op<'m>> {
        // SAFETY: the op is alive.
        Op::non_null(unsafe { mlirOperationGetParentOperation(self.raw) }, self.module)
    }

    /// The ops that hold this one, the nearest first.
    pub fn ancestors(self) -> impl Iterator<Item = Op<'m>> {
        std::iter::successors(self.parent_op(), |op| op.parent_op())
    }

    pub fn next(self) -> Option<Op<'m>> {
        // SAFETY: the op is in a block.
        self.parent_block().first_op().and(Op::non_null(unsafe { mlirOperationGetNextInBlock(self.raw) }, self.module))
    }

    pub fn move_before(self, other: Op<'m>) {
        if self != other {
            // SAFETY: both are in blocks.
            unsafe { mlirOperationMoveBefore(self.raw, other.raw) }
        }
    }

    /// Takes the op out of the program, and drops the uses that it and its nested ops make.
    pub fn erase(self) {
        self.walk().into_iter().for_each(|op| op.set_operands(&[]));
        self.graveyard().append(self);
    }

    /// Whether the op, or one that holds it, has been erased.
    pub fn is_erased(self) -> bool {
        std::iter::successors(Some(self), |op| op.parent_op()).last() != Some(self.module.op())
    }

    fn graveyard(self) -> Block<'m> {
        // SAFETY: the scratch region always has its first block.
        Block { raw: unsafe { mlirRegionGetFirstBlock(self.module.scratch) }, module: self.module }
    }

    /// Erases the op, whose users get `values` in place of its results.
    pub fn replace_with(self, values: &[Value<'m>]) {
        self.results().into_iter().zip(values).for_each(|(result, &value)| result.replace_with(value));
        self.erase();
    }

    pub fn to_text(self, locations: bool) -> String {
        // SAFETY: the flags live until after the call that reads them.
        unsafe {
            let flags = mlirOpPrintingFlagsCreate();
            mlirOpPrintingFlagsEnableDebugInfo(flags, locations, false);
            mlirOpPrintingFlagsUseLocalScope(flags);
            let text = ffi::printed(|callback, data| mlirOperationPrintWithFlags(self.raw, flags, callback, data));
            mlirOpPrintingFlagsDestroy(flags);
            text.trim_end().to_owned()
        }
    }
}
