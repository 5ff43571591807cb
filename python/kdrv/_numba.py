"""Numba's own type objects as kdrv's, and back. Nothing here imports Numba."""

import sys
from typing import Any


def is_theirs(value: object) -> bool:
    return type(value).__module__.startswith("numba.")


def counterpart(value: Any) -> Any:
    """kdrv's equal of one of Numba's types or signatures. Anything else is returned as it is."""
    if not is_theirs(value):
        return value
    from kdrv import types

    kinds = {kind.__name__ for kind in type(value).__mro__}
    if "Signature" in kinds:
        return types._Signature(counterpart(value.return_type or types.void), tuple(map(counterpart, value.args)))
    if "Type" not in kinds:
        return value
    if kinds & {"Number", "Boolean", "Bfloat16"}:
        name = str(getattr(value, "literal_type", value))
        return getattr(types, {"bool": "boolean", "__nv_bfloat16": "bfloat16"}.get(name, name), value)
    if "NoneType" in kinds:
        return types.void
    if "Array" in kinds:
        return types.Array(value.dtype, value.ndim, value.layout)
    if "CPointer" in kinds:
        return types.CPointer(value.dtype)
    if "BaseTuple" in kinds:
        return types._tuple(value.types, getattr(value, "fields", None))
    if "Record" in kinds:
        return types.from_dtype(value.dtype)
    if kinds & {"NPDatetime", "NPTimedelta"}:
        return (types.NPDatetime if "NPDatetime" in kinds else types.NPTimedelta)(value.unit)
    if kinds & {"CharSeq", "UnicodeCharSeq"}:
        return types.from_dtype(f"{'S' if 'CharSeq' in kinds else 'U'}{value.count}")
    if "NumberClass" in kinds:
        return types.typeof(counterpart(value.instance_type))
    return value


def like(given: Any, own: Any) -> Any:
    """The number's type `own`, as Numba's if the signature `given` was made of Numba's types."""
    if any(map(is_theirs, given if isinstance(given, tuple) else (given,))):
        return getattr(sys.modules.get("numba.core.types"), {"bool": "boolean"}.get(own.name, own.name), own)
    return own
