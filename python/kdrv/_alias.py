"""Makes `numba.cuda` mean `kdrv.cuda`, whether Numba is installed or not."""

import importlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import kdrv
from kdrv import _source, config

# Modules that kdrv keeps in another place. Any other `numba.cuda.X` is `kdrv.cuda.X`.
_MOVED = {
    "numba.cuda.types": "kdrv.types",
    "numba.cuda.config": "kdrv.config",
    "numba.cuda.core.config": "kdrv.config",
    "numba.cuda.errors": "kdrv.errors",
    "numba.cuda.core.errors": "kdrv.errors",
    "numba.cuda.api": "kdrv.cuda",
    "numba.cuda.simulator": "kdrv.cuda",
    "numba.cuda.compiler": "kdrv.cuda._compile",
    "numba.cuda.decorators": "kdrv.cuda._jit",
    "numba.cuda.dispatcher": "kdrv.cuda._dispatcher",
    "numba.cuda.cudadrv.linkable_code": "kdrv.cuda._foreign",
}
_MOVED_WITHOUT_NUMBA = {
    "numba.types": "kdrv.types",
    "numba.core.types": "kdrv.types",
    "numba.config": "kdrv.config",
    "numba.core.config": "kdrv.config",
    "numba.errors": "kdrv.errors",
    "numba.core.errors": "kdrv.errors",
}
_NUMPY_SUPPORT = {"from_dtype": "kdrv.types:from_dtype", "as_dtype": "kdrv.types:_as_dtype"}
_NUMPY_SUPPORT |= {"carray": "kdrv.cuda:carray", "farray": "kdrv.cuda:farray"}
# Modules that kdrv has a few names of.
_GATHERED: dict[str, dict[str, str]] = {
    "numba.cuda.core": {},
    "numba.cuda.np": {},
    "numba.cuda.np.numpy_support": _NUMPY_SUPPORT,
    "numba.cuda.typing": {"signature": "kdrv.types:_signature", "Signature": "kdrv.types:_Signature"},
    "numba.cuda.typing.typeof": {"typeof": "kdrv.types:typeof"},
    "numba.cuda.misc": {},
    "numba.cuda.misc.special": {"literal_unroll": "kdrv.cuda:literal_unroll"},
}
_GATHERED_WITHOUT_NUMBA = {"numba.core": {}, "numba.np": {}, "numba.np.numpy_support": _NUMPY_SUPPORT}


def _by_target(name: str) -> Callable[..., Any]:
    """Numba's decorator of that name, which is kdrv's for `target="cuda"`."""

    def decorator(*args: Any, **options: Any) -> Any:
        if options.get("target") == "cuda":
            return getattr(kdrv, name)(*args, **options)
        try:
            theirs = importlib.import_module("numba.np.ufunc")
        except ModuleNotFoundError as error:
            if error.name != "numba.np.ufunc":
                raise
            message = (
                f'`numba.{name}` compiles for the CPU unless given target="cuda": add that, or `pip install numba`'
            )
            raise ImportError(message) from None
        return getattr(theirs, name)(*args, **options)

    decorator.__name__ = decorator.__qualname__ = name
    return decorator


# What `numba` has of ours, whether it is the real one or not.
_OWN_NAMES = {"cuda": kdrv.cuda, "vectorize": _by_target("vectorize"), "guvectorize": _by_target("guvectorize")}


def install() -> None:
    if any(isinstance(finder, _Finder) for finder in sys.meta_path):
        return
    if sys.modules.get("numba.cuda", kdrv.cuda) is not kdrv.cuda:
        raise RuntimeError("Numba's own `numba.cuda` is imported already: call kdrv.install() before that import")
    _source.watch_generated_code()
    sys.meta_path.insert(0, _Finder())
    if numba := sys.modules.get("numba"):
        _adapt(numba)
    if spawn := sys.modules.get("multiprocessing.spawn"):
        _pass_to_children(spawn)


class _Finder:
    def __init__(self) -> None:
        self._has_numba = True
        self._deferred: _Deferred | None = None

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name == "multiprocessing.spawn":
            return _followed_by(PathFinder.find_spec(name, path), _pass_to_children)
        if name == "numba":
            return self._find_numba()
        if not name.startswith("numba."):
            return None
        if f"{name}.".startswith("numba.cuda."):
            return _find_own(name, _MOVED, _GATHERED)
        if not self._has_numba:
            return _find_own(name, _MOVED_WITHOUT_NUMBA, _GATHERED_WITHOUT_NUMBA)
        if (deferred := self._deferred) and not deferred.has_started and PathFinder.find_spec(name, path):
            return _spec(name, lambda: deferred.load_for(name))
        return None

    def _find_numba(self) -> ModuleSpec:
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        # A folder with no `__init__.py` has no origin, and is not Numba.
        real = next((spec for finder in others if (spec := finder.find_spec("numba", None)) and spec.origin), None)
        self._has_numba = real is not None
        if real is None:
            return _spec("numba", _stand_in)
        real.loader = self._deferred = _Deferred(real.loader)  # type: ignore[assignment]
        return real


def _find_own(name: str, moved: dict[str, str], gathered: dict[str, dict[str, str]]) -> ModuleSpec:
    if name in gathered:
        return _spec(name, lambda: _gather(name, gathered[name]))
    own = moved.get(name) or name.replace("numba", "kdrv", 1)
    parent = sys.modules.get(own.rpartition(".")[0])
    if name in moved or (
        name.startswith("numba.cuda") and hasattr(parent, "__path__") and importlib.util.find_spec(own)
    ):
        return _spec(name, lambda: importlib.import_module(own))
    # Were this left to the other finders, one of them might load a piece of Numba's own CUDA target.
    raise ModuleNotFoundError(f"No module named {name!r}: kdrv, which stands in for it, has no such part", name=name)


def _spec(name: str, make: Callable[[], ModuleType]) -> ModuleSpec:
    return ModuleSpec(name, _Substitute(make), is_package=True)  # type: ignore[arg-type]


class _Substitute:
    """A loader that gives a module of another name, and leaves that module's own name and spec alone."""

    def __init__(self, make: Callable[[], ModuleType]) -> None:
        self._make = make

    def create_module(self, spec: ModuleSpec) -> None:
        self._module = self._make()

    def exec_module(self, placeholder: ModuleType) -> None:
        sys.modules[placeholder.__name__] = self._module


def _package(name: str, fallback: Callable[[str], Any] | None = None) -> ModuleType:
    module = importlib.util.module_from_spec(ModuleSpec(name, None, is_package=True))

    def submodule(member: str) -> Any:
        full = f"{name}.{member}"
        if any(full in table for table in (_MOVED, _MOVED_WITHOUT_NUMBA, _GATHERED, _GATHERED_WITHOUT_NUMBA)):
            return importlib.import_module(full)
        if fallback and not member.startswith("_"):
            return fallback(member)
        raise AttributeError(f"module {name!r} has no attribute {member!r}")

    vars(module)["__getattr__"] = submodule
    return module


def _gather(name: str, members: dict[str, str]) -> ModuleType:
    module = _package(name)
    for member, place in members.items():
        home, _, own = place.partition(":")
        setattr(module, member, getattr(importlib.import_module(home), own))
    return module


def _stand_in() -> ModuleType:
    """`numba`, where it is not installed."""

    def missing(name: str) -> Any:
        if name in ("jit", "njit", "prange"):
            raise ImportError(f"`numba.{name}` is part of Numba's compiler for the CPU: run `pip install numba`")
        raise AttributeError(f"Numba is not installed, and kdrv, which stands in for it, has no `{name}`")

    numba = _package("numba", missing)
    names = {name: getattr(kdrv, name) for name in kdrv.__all__ if name != "install"}
    names |= {"carray": kdrv.cuda.carray, "farray": kdrv.cuda.farray, **_OWN_NAMES}
    names |= {name: getattr(kdrv.errors, name) for name in kdrv.errors.__all__ if name.startswith(("Numba", "Typing"))}
    vars(numba).update(names, __all__=list(names), __version__=f"{kdrv.__version__}+kdrv")
    return numba


class _Deferred:
    """Numba's loader, held back until a program wants more of Numba than `numba.cuda`: it is slow to import."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader
        self._lock = threading.RLock()
        self.has_started = False

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        self._module = module
        module.__loader__ = module.__spec__.loader = self._loader  # type: ignore[union-attr]
        vars(module).update(_OWN_NAMES, __getattr__=self._attribute)

    def load_for(self, submodule: str) -> ModuleType:
        self._load()
        return importlib.import_module(submodule)

    def _attribute(self, name: str) -> Any:
        # Tools probe every module for names such as `__wrapped__`.
        if not name.startswith("__") or name in ("__all__", "__version__"):
            self._load()
        if name not in vars(self._module):
            raise AttributeError(f"module 'numba' has no attribute {name!r}")
        return vars(self._module)[name]

    def _load(self) -> None:
        with self._lock:
            if self.has_started:
                return
            self.has_started = True
            try:
                self._loader.exec_module(self._module)
            except BaseException:
                self.has_started = False
                raise
            _adapt(self._module)


def _adapt(numba: ModuleType) -> None:
    """Gives the real Numba our `cuda` and our ufuncs, and has its switches set ours."""
    vars(numba).update(_OWN_NAMES)
    theirs = sys.modules.get("numba.core.config")
    if theirs is not None and theirs is not config:
        theirs.__class__ = _ForwardingConfig


class _ForwardingConfig(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if name.isupper() and hasattr(config, name):
            setattr(config, name, value)


def _followed_by(spec: ModuleSpec | None, action: Callable[[ModuleType], None]) -> ModuleSpec | None:
    if spec is not None and spec.loader is not None:
        execute = spec.loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            execute(module)
            action(module)

        spec.loader.exec_module = execute_and_act  # type: ignore[method-assign]
    return spec


class _InstallWhenUnpickled:
    def __reduce__(self) -> tuple[Any, ...]:
        return install, ()


def _pass_to_children(spawn: Any) -> None:
    """A spawned process unpickles this data before it imports the program's main module."""
    prepare = spawn.get_preparation_data
    spawn.get_preparation_data = lambda name: {**prepare(name), "kdrv": _InstallWhenUnpickled()}
