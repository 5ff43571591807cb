//! The formulas that whole arrays share with kernels.

use super::{Function, Term, function, libdevice};

/// The results of NumPy's ufunc `name`, in the type of its operands.
pub fn ufunc_formula<'m>(name: &str, operands: &[Term<'m>]) -> Option<Vec<Term<'m>>> {
    let Function::Ufunc(ufunc) = function(&format!("numpy.{name}"))? else { return None };
    ufunc.apply(operands)
}

/// A function of libdevice, in the precision of `x`.
pub fn libdevice_formula<'m>(name: &str, x: Term<'m>) -> Option<Term<'m>> {
    libdevice::call_for_type(name, &[x])?.pop()
}
