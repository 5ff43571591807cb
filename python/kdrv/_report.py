"""What `explain` returns."""

import linecache
from collections.abc import Sequence
from typing import Any

from kdrv import _kdrv


class Report(str):
    """A report's text. A notebook shows it as a page, with the source beside each stage."""

    _parts: Sequence[_kdrv.Explained]

    def __new__(cls, parts: Sequence[_kdrv.Explained], separator: str = "") -> "Report":
        report = super().__new__(cls, separator.join(map(str, parts)))
        report._parts = parts
        return report

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        # What the page is made from cannot leave the process.
        return str, (str(self),)

    def _repr_html_(self) -> str:
        return _kdrv.Explained.page(self._parts, lambda file: "".join(linecache.getlines(file)) or None)

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self))
