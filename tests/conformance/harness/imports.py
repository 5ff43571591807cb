"""Decides what an import gives in a conformance run: kdrv's own object, a stand-in, or a placeholder."""

import builtins
import contextlib
import importlib
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

import kdrv
from harness import SUITE, absent, stand_ins

_NUMBA = ("numba", "numba_cuda", "llvmlite")
# Packages that a file may import for the sake of a few of its tests.
_OPTIONAL = ("cuda", "filecheck", "llvmlite", "numba_cuda")
_import = builtins.__import__


class WithoutNumba(PathFinder):
    """Finds what Python would if Numba were not installed."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return None if name.partition(".")[0] in _NUMBA else super().find_spec(name, path, target)


def refuse_numba(event: str, arguments: tuple[Any, ...]) -> None:
    """An audit hook, which nothing can remove: of Numba's files only the tests run, however they were found."""
    if event == "exec" and isinstance(arguments[0], CodeType):
        file = arguments[0].co_filename
        is_numbas = any(f"-packages/{package}/" in file for package in _NUMBA) or "/numba_cuda/numba/" in file
        if is_numbas and "/numba/cuda/tests/" not in file and not file.endswith("/numba/cuda/testing.py"):
            absent.used.append(file)
            raise absent.UsesInternals(f"Numba's own code may not run: {file}")


class SuiteLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        with absent.tolerated():
            super().exec_module(module)
        vars(module).update(stand_ins.OVERRIDES.get(module.__name__, {}))

    def set_data(self, *args: Any, **keywords: Any) -> None:
        """Leaves no bytecode in the install, which may not be ours."""


class SuiteFinder:
    """Finds `numba.cuda.tests` and `numba.cuda.testing` in numba-cuda's install."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not _is_suite(name):
            return None
        place = SUITE.parent.joinpath(*name.split(".")[2:])
        file = place / "__init__.py" if place.is_dir() else place.with_suffix(".py")
        if file.exists():
            return spec_from_file_location(name, file, loader=SuiteLoader(name, str(file)))
        return ModuleSpec(name, None, is_package=True) if place.is_dir() else None


def _is_suite(module: str) -> bool:
    return module.split(".")[:3] in (["numba", "cuda", "tests"], ["numba", "cuda", "testing"])


def _existing(module: str) -> ModuleType | None:
    try:
        return _lenient(importlib.import_module(module), module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        return None


def _lenient(module: ModuleType, path: str) -> ModuleType:
    """Lets a file of the suite name what `module` lacks: a stand-in, or anything while that file is imported."""
    usual = vars(module).get("__getattr__")

    def attribute(name: str) -> object:
        try:
            if usual:
                return usual(name)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        except (AttributeError, ImportError):
            asker = sys._getframe(1).f_globals.get("__name__", "")
            is_offered = absent.is_tolerated() or f"{path}.{name}" in stand_ins.BY_PATH
            if is_offered and _is_suite(asker) and not name.startswith("__"):
                return stand_ins.find(f"{path}.{name}")
            raise

    if path.startswith("numba") and not _is_suite(path) and getattr(usual, "__module__", None) != __name__:
        vars(module)["__getattr__"] = attribute
    return module


def _member(module: str, name: str) -> object:
    """kdrv's own comes first, so a stand-in never hides the product."""
    path = f"{module}.{name}"
    if (owner := _existing(module)) is not None:
        # The alias raises ImportError for what only Numba itself has.
        with contextlib.suppress(AttributeError, ImportError):
            found = getattr(owner, name)
            return _lenient(found, path) if isinstance(found, ModuleType) else found
        if inner := _existing(path):
            return inner
    return stand_ins.find(path)


def _import_for_tests(
    name: str,
    globals: Mapping[str, Any] | None = None,
    locals: Mapping[str, Any] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> Any:
    package = name.partition(".")[0]
    if level or package not in ("numba", *_OPTIONAL) or not _is_suite((globals or {}).get("__name__", "")):
        return _import(name, globals, locals, fromlist, level)
    if not fromlist:
        parts = name.split(".")
        found = [_existing(".".join(parts[: count + 1])) for count in range(len(parts))]
        return found[0] or absent.Absent(package)
    if "*" in fromlist:
        return _import(name, globals, locals, fromlist, level)
    return SimpleNamespace(**{member: _member(name, member) for member in fromlist})


def install() -> None:
    if loaded := [package for package in _NUMBA if package in sys.modules]:
        raise RuntimeError(f"{loaded[0]} was imported before the harness could take its place")
    sys.addaudithook(refuse_numba)
    # numba-cuda's redirector is a finder that its install adds to every process.
    kept = [finder for finder in sys.meta_path if type(finder).__module__ != "_numba_cuda_redirector"]
    sys.meta_path[:] = [WithoutNumba if finder is PathFinder else finder for finder in kept]

    kdrv.install()
    for switch, value in stand_ins.SWITCHES.items():
        vars(kdrv.config).setdefault(switch, value)
    sys.modules["numba.np.ufunc"] = stand_ins.CPU_UFUNCS
    sys.meta_path.insert(0, SuiteFinder)
    builtins.__import__ = _import_for_tests
