//! Sparse matrices: finds the work that needs only their stored entries, and gives it passes of its own.
//!
//! Before, any map or aggregate may read a CSR argument as if it were dense. Afterwards only the ops of `Sparse.td` and
//! `array.extent` do, so dense fusion never meets one. A result whose zeros stay zero has become CSR.

mod fold;
mod gather;
mod lower;
mod sizes;
mod zeros;

use kdrv_dialects::{Scalar, Type, Value};

pub use gather::gather_sparse_work;
pub use lower::lower;
pub use sizes::infer;

/// The ops that `infer` and `lower` know.
pub fn is_sparse_op(name: &str) -> bool {
    matches!(name, "array.entries" | "array.expand" | "array.absent" | "array.union")
}

/// On a map in an `array.entries`: it is 0 where none of its sparse operands stores a cell.
const KEEPS_ZEROS: &str = "keeps_zeros";

fn is_csr(value: Value<'_>) -> bool {
    matches!(value.ty(), Type::Csr { .. })
}

/// The type of a sparse matrix's offsets and columns.
fn index_of(matrix: Value<'_>) -> Scalar {
    if let Type::Csr { index, .. } = matrix.ty() { index } else { Scalar::I64 }
}
