"""`python -m kdrv`: runs a program with `numba.cuda` meaning `kdrv.cuda`."""

import importlib.util
import os
import runpy
import sys
from types import ModuleType

import kdrv

_USAGE = """usage: python -m kdrv (SCRIPT | -m MODULE | -c CODE | -) [ARGUMENT ...]

Runs a Python program as `python` would, with `numba.cuda` meaning `kdrv.cuda`."""


def _refuse(message: str) -> int:
    print(f"python -m kdrv: {message}", file=sys.stderr)
    return 2


def _run_source(source: str | bytes, file: str, **names: object) -> None:
    """In a `__main__` that stays, since exit handlers, threads and pickles may need it after the last line."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(names)
    exec(compile(source, file, "exec", dont_inherit=True), vars(main))


def _search_first(folder: str) -> None:
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = folder


def _run(arguments: list[str]) -> int:
    match arguments:
        case ["-h" | "--help", *_]:
            print(_USAGE)
        case ["--version"]:
            print(f"kdrv {kdrv.__version__}")
        case ["-m", module, *rest]:
            try:
                is_found = importlib.util.find_spec(module) is not None
            except (ImportError, ValueError) as error:
                return _refuse(f"cannot run the module {module!r}: {error}")
            if not is_found:
                return _refuse(f"there is no module {module!r}")
            sys.argv = [module, *rest]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case ["-c", code, *rest]:
            sys.argv = ["-c", *rest]
            _run_source(code, "<string>")
        case ["-", *_]:
            sys.argv = arguments
            _run_source(sys.stdin.buffer.read(), "<stdin>")
        case [script, *_] if not script.startswith("-"):
            sys.argv = arguments
            if os.path.isdir(script) or script.endswith((".zip", ".pyz", ".pyc")):
                runpy.run_path(script, run_name="__main__")
                return 0
            try:
                with open(script, "rb") as file:
                    source = file.read()
            except OSError as error:
                return _refuse(f"cannot open {script!r}: {error.strerror}")
            _search_first(os.path.dirname(os.path.realpath(script)))
            _run_source(source, os.path.abspath(script), __file__=os.path.abspath(script))
        case _:
            return _refuse(f"give a program to run\n{_USAGE}")
    return 0


if __name__ == "__main__":
    _this = sys.modules[__name__]  # Kept alive while the program takes its place.
    kdrv.install()
    sys.exit(_run(sys.argv[1:]))
