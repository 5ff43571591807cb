"""Counts what passed, and holds the failures against the committed list."""

import csv
import tomllib
from collections import defaultdict
from pathlib import PurePath

import pytest

from harness import HOME

_UFUNC_FILES = ("test_vectorize", "test_gufunc", "test_reduction")
_WORST_LAST = ("passed", "skipped", "failed")


def _known_failures(device: str) -> set[str]:
    with open(HOME / "failures.toml", "rb") as file:
        groups = tomllib.load(file).get("failure", [])
    return {test for group in groups if group["where"] in (device, "both") for test in group["tests"]}


class Score:
    def __init__(self, device: str) -> None:
        self._device = device
        self._known = _known_failures(device)
        self._outcomes: dict[str, str] = {}
        self._methods: dict[tuple[str, str], set[str]] = defaultdict(set)

    def _note(self, test: str, outcome: str) -> None:
        self._outcomes[test] = max(self._outcomes.get(test, outcome), outcome, key=_WORST_LAST.index)

    def _with(self, outcome: str) -> set[str]:
        return {test for test, found in self._outcomes.items() if found == outcome}

    def _unlisted_failures(self) -> list[str]:
        return sorted(test for test in self._with("failed") if not {test, test.partition("::")[0]} & self._known)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._note(report.nodeid, report.outcome)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if method := dict(report.user_properties).get("method"):
            self._methods[report.nodeid.partition("::")[0], method].add(report.nodeid)
        if report.when == "call" or not report.passed:
            self._note(report.nodeid, report.outcome)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.TESTS_FAILED and not self._unlisted_failures():
            session.exitstatus = pytest.ExitCode.OK

    def _rates(self) -> list[str]:
        """A method passes if it does in every class that inherits it, and for every parameter."""
        files = {test.partition("::")[0] for test in self._outcomes}
        with open(HOME / "classes.tsv") as file:
            rows = [row for row in csv.DictReader(file, delimiter="\t") if row["file"] in files]
        counted: dict[str, list[bool]] = defaultdict(list)
        for row in rows:
            outcomes = {self._outcomes.get(test) for test in self._methods[row["file"], row["test"]]}
            counted[row["class"]].append(outcomes == {"passed"})
            if row["class"] == "public" and not PurePath(row["file"]).name.startswith(_UFUNC_FILES):
                counted["public, without the ufunc and reduction files"].append(outcomes == {"passed"})
        return [
            f"{name}: {sum(passed)} of {len(passed)} pass ({sum(passed) / len(passed):.1%})"
            for name, passed in sorted(counted.items())
        ]

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.section(f"conformance on {self._device}, in the files that ran")
        for test in sorted(self._with("passed") & self._known):
            terminalreporter.line(f"passes, so take it out of failures.toml: {test}", yellow=True)
        for test in self._unlisted_failures():
            terminalreporter.line(f"fails, and is not in failures.toml: {test}", red=True)
        for line in self._rates():
            terminalreporter.line(line)
