"""Functions that are written in another language, and the code that `link=` gives for them."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from kdrv import _signatures, config, types
from kdrv.errors import LinkError, _MissingLinkError


class LinkableCode:
    """The contents of a file to link. A `StringIO` or a `BytesIO` is read when a kernel is compiled."""

    _extension: ClassVar[str] = ""

    def __init__(
        self,
        data: str | bytes | io.StringIO | io.BytesIO,
        name: str | None = None,
        setup_callback: None = None,
        teardown_callback: None = None,
    ) -> None:
        if setup_callback is not None or teardown_callback is not None:
            raise NotImplementedError("kdrv has no callbacks for linked code: set it up from a kernel")
        if not isinstance(data, str | bytes | bytearray | memoryview | io.StringIO | io.BytesIO):
            raise TypeError(f"code to link is text or bytes, not a `{type(data).__name__}`")
        self._data = data
        self.name = name or f"<unnamed-{self._extension}>"

    @property
    def data(self) -> str | bytes:
        return self._data.getvalue() if isinstance(self._data, io.StringIO | io.BytesIO) else self._data

    @property
    def kind(self) -> str:
        """The extension that a file of it would have."""
        return self._extension

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> "LinkableCode":
        """The contents of a file, in the class that its extension names."""
        file = Path(path)
        kinds = {f".{kind._extension}": kind for kind in (CUSource, PTXSource, Cubin, Fatbin, Object, Archive, LTOIR)}
        if file.suffix not in kinds:
            found = f"extension {file.suffix}" if file.suffix else "no extension"
            remedy = f"`{file}` must end in {', '.join(kinds)}"
            raise LinkError(f"Don't know how to link file with {found}, as its kind is not known: {remedy}")
        try:
            return kinds[file.suffix](file.read_bytes(), str(file.absolute()))
        except FileNotFoundError:
            raise _MissingLinkError(f"{file} not found") from None

    @classmethod
    def from_path_or_obj(cls, given: "Link") -> "LinkableCode":
        """`from_path`, unless it is such an object already."""
        return given if isinstance(given, LinkableCode) else cls.from_path(given)


class CUSource(LinkableCode):
    """CUDA C++, which NVRTC compiles."""

    _extension = "cu"


class PTXSource(LinkableCode):
    """PTX."""

    _extension = "ptx"


class Cubin(LinkableCode):
    """A relocatable cubin."""

    _extension = "cubin"


class Fatbin(LinkableCode):
    """A fatbin of relocatable code."""

    _extension = "fatbin"


class Object(LinkableCode):
    """A host object file with relocatable device code."""

    _extension = "o"


class Archive(LinkableCode):
    """A static library of such object files."""

    _extension = "a"


class LTOIR(LinkableCode):
    """NVIDIA's code for link-time optimisation, which kdrv can hand on from `compile_all` but cannot link."""

    _extension = "ltoir"


Link = str | os.PathLike[str] | LinkableCode


class ExternFunction:
    """What `declare_device` gives."""

    def __init__(
        self, name: str, declared: _signatures.Declared, link: list[Link], use_cooperative: bool, abi: str
    ) -> None:
        self.name = name
        self.sig = types._signature(declared.result, *declared.args)
        self._link = link
        self._use_cooperative = use_cooperative
        self._kdrv_foreign = (name, declared.text, abi == "c")

    def __repr__(self) -> str:
        return f"<kdrv foreign function {self.name}>"

    def __call__(self, *args: object) -> NoReturn:
        raise TypeError(f"`{self.name}` is a foreign device function: call it from a kernel")


def declare_device(
    name: str, sig: Any, link: Link | Iterable[Link] | None = None, use_cooperative: bool = False, abi: str = "numba"
) -> ExternFunction:
    """Declare a function that kernels may call, and that `link` or the kernel's own `link=` defines.

    In Numba's convention it takes a pointer to its result first, and returns 0; `abi="c"` is C's. `use_cooperative`
    says that it synchronises the grid.
    """
    if abi not in ("numba", "c"):
        raise ValueError(f"abi must be 'numba' or 'c', not {abi!r}")
    name, declared = checked_name(name), _signatures.declare(sig)
    if declared.forms is not None:
        raise TypeError(f"a foreign function takes numbers and pointers to numbers, and `{sig}` has other types")
    if declared.result is None:
        raise TypeError(
            f"Return type missing: the signature of `{name}` must give its return type, as in 'void(int32)'"
        )
    return ExternFunction(name, declared, links_of(link), use_cooperative, abi)


def checked_name(name: object) -> str:
    if not isinstance(name, str) or not (name.isascii() and name.replace("$", "_").isidentifier()):
        raise ValueError(f"{name!r} is not the name of a function in C")
    return name


def links_of(link: Any) -> list[Link]:
    """What a `link=` names."""
    links = [] if link is None else list(link) if isinstance(link, list | tuple | set | frozenset) else [link]
    for item in links:
        if not isinstance(item, str | os.PathLike | LinkableCode):
            raise TypeError(
                "Expected path to file or a LinkableCode: `link` takes paths, and objects such as cuda.CUSource, "
                f"not a `{type(item).__name__}`"
            )
    return links


def gather(link: Any, called: list[ExternFunction]) -> tuple[list[tuple[str, str, bytes]], bool, list[str]]:
    """The name, extension and contents of all that a kernel links, whether it is cooperative, and where headers are."""
    links = [*links_of(link), *(item for function in called for item in function._link)]
    folders = list(filter(None, (config.CUDA_NVRTC_EXTRA_SEARCH_PATHS or "").split(os.pathsep)))
    return [_read(item) for item in links], any(function._use_cooperative for function in called), folders


def _read(item: Link) -> tuple[str, str, bytes]:
    code = LinkableCode.from_path_or_obj(item)
    if isinstance(code, LTOIR):
        raise LinkError(f"cannot link `{code.name}`: kdrv does not take LTO-IR; give the source, PTX or a cubin")
    data = code.data
    return code.name, code.kind, data.encode() if isinstance(data, str) else bytes(data)
