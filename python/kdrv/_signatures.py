"""Declared signatures, as the flat ones that a launch is matched with."""

import re
from typing import NamedTuple

from kdrv import _kdrv
from kdrv._resolve import Form
from kdrv.types import _Pointer, _Signature, Type, void

Signature = str | _Signature | tuple[Type, ...]


class Declared(NamedTuple):
    """A signature of numbers and arrays of numbers, and how those make up its arguments unless all are plain."""

    text: str
    forms: tuple[Form, ...] | None
    args: tuple[Type, ...] | None = None


def declare(signature: object, pointers: bool = False) -> Declared:
    """With `pointers`, `CPointer(T)` is allowed, and becomes `T[::1]`."""
    result: str | None
    if isinstance(signature, tuple) and all(isinstance(arg, Type) for arg in signature):
        result, args = "", signature
    elif isinstance(signature, _Signature):
        returned, args = signature.return_type, signature.args
        result = str(returned) if returned == void or returned._form is None else None
    elif isinstance(signature, str):
        text = re.sub(r"CPointer\(\s*(\w+)\s*\)", r"\1[::1]", signature) if pointers else signature
        return Declared(_kdrv.normalized_signature(text), None)
    else:
        raise TypeError(
            f"{signature!r} is not a signature: give a string such as 'void(float32[:])', or use kdrv's types"
        )
    if not pointers and any(isinstance(arg, _Pointer) for arg in args):
        raise TypeError("CPointer is for cuda.declare_device: a kernel or a device function takes an array")
    forms = tuple(arg._form for arg in args)
    is_plain = result is not None and all(form is None for form in forms)
    text = f"{result or ''}({', '.join(leaf for arg in args for leaf in arg._leaves)})"
    return Declared(_kdrv.normalized_signature(text), None if is_plain else forms, args)
