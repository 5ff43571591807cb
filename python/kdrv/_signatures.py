"""Declared signatures, as the flat ones that a launch is matched with."""

import re
from typing import Any, NamedTuple

from kdrv import _kdrv, _numba
from kdrv._resolve import Form
from kdrv.types import CPointer, Type, _as_argument, _named, _Pointer, _Signature, void

Signature = str | _Signature | tuple[Type, ...]

_POINTER = re.compile(r"(?:types\.)?CPointer\(\s*([\w.]+)\s*\)")


class Declared(NamedTuple):
    """A signature of numbers and arrays of numbers, and how those make up its arguments unless all are plain."""

    text: str
    forms: tuple[Form, ...] | None
    args: tuple[Type, ...]
    # None if it is not given.
    result: Type | None

    @property
    def flat(self) -> tuple[str, tuple[Form, ...] | None]:
        """What a kernel with these arguments is defined at."""
        return self.text[self.text.index("(") :], self.forms


def declare(signature: Any) -> Declared:
    """`CPointer(T)` is passed as a `T[::1]`."""
    signature = _numba.counterpart(signature)
    if isinstance(signature, str):
        result, args = _parse(signature)
    elif isinstance(signature, _Signature):
        result, args = signature.return_type, signature.args
    elif isinstance(signature, tuple) and all(isinstance(_numba.counterpart(arg), Type) for arg in signature):
        result, args = None, tuple(map(_numba.counterpart, signature))
    else:
        raise TypeError(
            f"{signature!r} is not a signature: give a string such as 'void(float32[:])', or use kdrv's types"
        )
    passed = tuple(map(_as_argument, args))
    forms = tuple(arg._form for arg in passed)
    has_plain_result = result is None or result._form is None
    spelt = result._leaves[0] if result is not None and has_plain_result else ""
    text = _kdrv.normalized_signature(f"{spelt}({', '.join(leaf for arg in passed for leaf in arg._leaves)})")
    return Declared(text, None if has_plain_result and not any(forms) else forms, args, result)


def has_pointers(declared: Declared) -> bool:
    return any(isinstance(arg, _Pointer) for arg in declared.args)


def _parse(text: str) -> tuple[Type | None, tuple[Type, ...]]:
    def read(axis: str) -> list[Type]:
        spelt = _kdrv.normalized_signature(_POINTER.sub(rf"\1[{axis}]", text))
        return [_named(name) for name in re.findall(r"\w+(?:\[[^]]*])?", spelt)]

    # The pointers are the types that change with what stands in for them.
    pairs = zip(read("::1"), read(":"), strict=True)
    result, *args = (one if one == other else CPointer(one.dtype) for one, other in pairs)  # type: ignore[attr-defined]
    is_given = result != void or re.match(r"\s*(types\.)?(void|none)\s*\(", text)
    return result if is_given else None, tuple(args)
