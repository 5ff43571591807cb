"""The CSR matrices of SciPy and CuPy, as the flat arguments and results of a fused function.

Neither library is imported unless the caller has done so.
"""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kdrv import _kdrv
from kdrv.cuda._array import DeviceNDArray

_SCIPY, _CUPY = "scipy.sparse", "cupyx.scipy.sparse"


class Matrix(NamedTuple):
    """A matrix whose rows each have ascending columns, with no duplicates."""

    parts: tuple[Any, Any, Any, np.int64]
    """Its row offsets, its columns, its values and its width."""
    dtype: np.dtype[Any]
    index_dtype: np.dtype[Any]
    shape: tuple[int, int]
    on_device: bool
    family: type


def is_sparse(value: object) -> bool:
    """Whether it is a sparse matrix or array of SciPy or CuPy, in any format."""
    return _belongs(value, _SCIPY) or _belongs(value, _CUPY)


def _belongs(value: object, library: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and bool(module.issparse(value))


def flatten(matrix: Any, name: str) -> Matrix:
    """The parts of the argument `name`, which is left as it is."""
    if matrix.format != "csr":
        raise TypeError(f"`{name}` is a sparse matrix in {matrix.format.upper()} format: convert it with `.tocsr()`")
    if len(matrix.shape) != 2:
        raise TypeError(f"`{name}` is a sparse array of shape {matrix.shape}: only matrices can be sparse")
    on_device = _belongs(matrix, _CUPY)
    _check_lengths(matrix, name)
    if not (matrix.has_canonical_format if on_device else _check_contents(matrix, name)):
        matrix = _canonical_copy(matrix)
    offsets, columns, values = matrix.indptr, matrix.indices, matrix.data
    if not on_device:
        columns, values = columns[: offsets[-1]], values[: offsets[-1]]
    index = offsets.dtype
    if index != columns.dtype or index not in (np.int32, np.int64):
        index = np.dtype(np.int64)
        offsets, columns = offsets.astype(index), columns.astype(index)
    parts = (offsets, columns, values, np.int64(matrix.shape[1]))
    return Matrix(parts, values.dtype, index, matrix.shape, on_device, type(matrix))


def _malformed(name: str, why: str) -> ValueError:
    return ValueError(f"`{name}` is not a valid CSR matrix: {why}")


def _check_lengths(matrix: Any, name: str) -> None:
    offsets, columns, rows = matrix.indptr, matrix.indices, matrix.shape[0]
    if offsets.dtype.kind not in "iu" or columns.dtype.kind not in "iu":
        raise _malformed(name, "`indptr` and `indices` must hold integers")
    if offsets.shape != (rows + 1,):
        raise _malformed(name, f"`indptr` has shape {offsets.shape}, and its {rows} rows need ({rows + 1},)")
    if columns.ndim != 1 or columns.shape != matrix.data.shape:
        raise _malformed(name, f"`indices` has shape {columns.shape}, and `data` has {matrix.data.shape}")


def _check_contents(matrix: Any, name: str) -> bool:
    """Whether a host matrix is canonical. SciPy's own flag goes stale when the arrays are edited."""
    offsets, width = matrix.indptr, matrix.shape[1]
    if offsets[0] != 0 or offsets[-1] > len(matrix.indices) or (offsets[1:] < offsets[:-1]).any():
        raise _malformed(name, f"`indptr` must ascend from 0 to at most the {len(matrix.indices)} entries")
    columns = matrix.indices[: offsets[-1]]
    if len(columns) and not 0 <= columns.min() <= columns.max() < width:
        raise _malformed(name, f"`indices` spans {columns.min()} to {columns.max()}, and it has {width} columns")
    is_in_order = np.ones(len(columns) + 1, bool)
    is_in_order[1:-1] = columns[1:] > columns[:-1]
    is_in_order[offsets] = True
    return bool(is_in_order.all())


def _canonical_copy(matrix: Any) -> Any:
    copy = type(matrix)((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape, copy=True)
    copy.sum_duplicates()
    return copy


def transposed(matrix: Matrix) -> Matrix:
    """Its transpose, which its own library makes."""
    offsets, columns, values, width = matrix.parts
    return flatten(_assembled(matrix, offsets, columns, values, int(width)).T.tocsr(), "a transpose")


def results(flat: Sequence[Any], matrices: Sequence[Matrix]) -> list[Any]:
    """A call's results, with the four parts of each sparse one joined. Dense ones are passed on as they are.

    A sparse result has the class of the first matrix on the device, or else of the first.
    """
    model = next((matrix for matrix in matrices if matrix.on_device), matrices[0])
    counts = {matrix.parts[0].data.ptr: len(matrix.parts[1]) for matrix in matrices if matrix.on_device}
    pending, joined = list(flat), []
    while pending:
        last = pending.pop()
        if isinstance(last, int):
            parts, pending = pending[-3:], pending[:-3]
            last = _on_device(parts, last, model, counts) if model.on_device else _on_host(parts, last, model)
        joined.append(last)
    return joined[::-1]


def _on_host(parts: list[_kdrv.Array], width: int, model: Matrix) -> Any:
    offsets, columns, values = (DeviceNDArray._wrap(part).copy_to_host() for part in parts)
    # SciPy has no sparse matrices of float16.
    values = values.astype(np.float32) if values.dtype == np.float16 else values
    return _assembled(model, offsets, columns[: offsets[-1]], values[: offsets[-1]], width)


def _on_device(parts: list[_kdrv.Array], width: int, model: Matrix, counts: dict[int, int]) -> Any:
    """`counts` has the entries of each pattern that a matrix already owns, by the address of its offsets."""
    offsets, columns, values = map(_for_cupy, parts)
    values = values.astype(np.float32) if values.dtype == np.float16 else values
    if values.dtype.kind in "iu":
        raise TypeError(f"CuPy has no sparse matrices of {values.dtype}: convert the result with `astype`")
    if (count := counts.get(parts[0].location)) is not None:
        # A matrix's methods change its pattern in place.
        return _assembled(model, offsets.copy(), columns[:count].copy(), values[:count], width)
    # The union of two patterns has room for both, and only the device knows how much of it is used.
    count = counts[parts[0].location] = int(offsets[-1])
    return _assembled(model, offsets, columns[:count], values[:count], width)


def _for_cupy(part: _kdrv.Array) -> Any:
    cupy, array = sys.modules["cupy"], DeviceNDArray._wrap(part)
    if cupy.cuda.get_current_stream().ptr or not array.size or not array.is_c_contiguous():
        return cupy.asarray(array)
    # Exported memory is not reused until the device has been waited for, so a loop would allocate afresh each time.
    # This is reused once the default stream has passed the point where it was dropped, as CuPy's own would be.
    memory = cupy.cuda.UnownedMemory(part.location, array.nbytes, array)
    return cupy.ndarray(array.shape, array.dtype, cupy.cuda.MemoryPointer(memory, 0))


def _assembled(model: Matrix, offsets: Any, columns: Any, values: Any, width: int) -> Any:
    # Given the parts, CuPy's constructor would wait for the device to check them.
    matrix = model.family((len(offsets) - 1, width), dtype=values.dtype)
    matrix.indptr, matrix.indices, matrix.data = offsets, columns, values
    matrix.has_canonical_format = True
    return matrix
