//! Turns an access to a row or a slice into one to the whole array, of which the launch facts speak.
//!
//! Needs: a view whose offset and strides are multiples of the whole array's strides.

use kdrv_dialects::{BinaryOp, Builder, Op, Value, View};

/// So many steps along an axis. With no factor, one step.
type Steps<'m> = (usize, Vec<Value<'m>>);

/// Whether any access changed.
pub fn see_through(kernel: Op<'_>) -> bool {
    let is_access = |op: &Op<'_>| matches!(op.name(), "simt.load" | "simt.store" | "simt.atomic");
    kernel.walk().into_iter().filter(is_access).filter(|&op| std::iter::from_fn(|| rebase(op)).count() > 0).count() > 0
}

fn rebase(op: Op<'_>) -> Option<()> {
    let mut operands = op.operands();
    let at = usize::from(op.name() == "simt.store");
    let (View::Part(whole), Some(view)) = (operands[at].view(), operands[at].defining_op()) else { return None };
    let ((element, rank), (own_element, own_rank)) = (whole.ty().array()?, operands[at].ty().array()?);
    let mut terms = if element == own_element { steps(view.operand(1), whole)? } else { return None };
    for (&stride, index) in view.operands()[2 + own_rank..].iter().zip(op.indices()) {
        terms.extend(steps(stride, whole)?.into_iter().map(|(axis, factors)| (axis, [factors, vec![index]].concat())));
    }
    let b = Builder::before(op);
    let index = |axis| {
        let products = terms
            .iter()
            .filter(|term| term.0 == axis)
            .map(|term| term.1.iter().fold(b.i64(1), |product, &factor| b.mul(product, factor)));
        products.fold(b.i64(0), |sum, product| b.add(sum, product))
    };
    operands.splice(at..=at + own_rank, std::iter::once(whole).chain((0..rank).map(index)));
    op.set_operands(&operands);
    op.count_indices();
    Some(())
}

/// A number of bytes, as steps along the axes of `whole`.
fn steps<'m>(bytes: Value<'m>, whole: Value<'m>) -> Option<Vec<Steps<'m>>> {
    let scaled = |part, by| {
        Some(steps(part, whole)?.into_iter().map(|(axis, factors)| (axis, [factors, vec![by]].concat())).collect())
    };
    match bytes.view() {
        _ if bytes.int() == Some(0) => Some(Vec::new()),
        View::Stride(array, axis) if array == whole => Some(vec![(axis, Vec::new())]),
        View::Binary(BinaryOp::Add, lhs, rhs) => Some([steps(lhs, whole)?, steps(rhs, whole)?].concat()),
        View::Binary(BinaryOp::Mul, lhs, rhs) if matches!(rhs.view(), View::Stride(..)) => scaled(rhs, lhs),
        View::Binary(BinaryOp::Mul, lhs, rhs) => scaled(lhs, rhs),
        _ => None,
    }
}
