"""Which traced values pass for sparse matrices, and the methods that only those have.

A value is sparse if zeros have stayed zero at each step from a sparse argument, as it would be in SciPy. That decides
only what the function is told: the compiler finds for itself which entries to visit.
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kdrv import _kdrv, _sparse
from kdrv._trace_rehearsal import arrays_in, rehearse

if TYPE_CHECKING:
    from kdrv._trace import Tracer
    from kdrv._trace_proxies import Array

_REORDERING = "T mT transpose permute_dims matrix_transpose swapaxes moveaxis getitem".split()
# What a matrix has, and its class has not.
_FIELDS = ("data", "indices", "indptr", "_shape")


class Form(NamedTuple):
    family: type
    is_transposed: bool
    # The slot of the argument that it is, or is the transpose of.
    source: int | None


def form_after(tracer: "Tracer", name: str, args: tuple[Any, ...], keywords: dict[str, Any], item: Any) -> Form | None:
    """That of a call's result."""
    if type(item) is not _kdrv.Traced or not tracer.graph.may_be_sparse(item) or item.rank != 2:
        return None
    arrays = arrays_in(tracer, (*args, *keywords.values()))
    forms = [tracer.forms[array] for array in arrays if array in tracer.forms]
    if not forms:
        return None
    if name in _REORDERING:
        has_turned = tracer.graph.extents(item) != tracer.graph.extents(arrays[0])
        return forms[0]._replace(is_transposed=forms[0].is_transposed != has_turned)
    if name in ("multiply", "astype", "copy"):
        keeps_zeros = True
    elif name in ("divide", "true_divide"):
        keeps_zeros = args[1] not in tracer.forms
    else:
        keeps_zeros = len(forms) == len(arrays) and _gives_zero(tracer, name, args, keywords)
    return Form(forms[0].family, any(form.is_transposed for form in forms), None) if keeps_zeros else None


def _gives_zero(tracer: "Tracer", name: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    try:
        return not rehearse(tracer, name, args, keywords, lambda array: np.zeros((1, 1), array.dtype)).any()
    except Exception:
        return False


def attribute(array: "Array", form: Form, name: str) -> Callable[..., Any]:
    """One that a dense proxy lacks."""
    tracer = array._tracer
    if name == "tocsr":
        return lambda copy=False: _as_csr(array, form, copy)
    if name == "toarray":
        return lambda order=None: array + np.zeros((1, 1), array.dtype)
    if name in _FIELDS or hasattr(form.family, name) or hasattr(np.ndarray, name):
        raise tracer.refusal(f"`{name}` of a sparse matrix is not supported in a fused function")
    raise AttributeError(f"a sparse matrix has no attribute {name!r}")


def _as_csr(array: "Array", form: Form, copy: bool) -> Any:
    tracer = array._tracer
    if not form.is_transposed:
        return array.copy() if copy else array
    if form.source is None:
        raise tracer.refusal(
            "`tocsr` of a transpose is supported only for a sparse argument: write `x.T.tocsr() * 2` for "
            "`(x * 2).T.tocsr()`"
        )
    tracer.require_open()
    if form.source not in tracer.transposes:
        slot = tracer.step(_sparse.transposed, form.source)
        # SciPy chooses the type of the indices by their size.
        tracer.guard(operator.attrgetter("index_dtype"), slot)
        tracer.transposes[form.source] = tracer.argument(slot, f"{tracer.names[form.source]}.T")
    return tracer.transposes[form.source].copy() if copy else tracer.transposes[form.source]
