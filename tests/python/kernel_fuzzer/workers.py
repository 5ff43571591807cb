"""Compares sides with the reference, in processes that may crash or hang without losing the run."""

import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np

from . import devices
from .case import Case
from .devices import Side
from .generator import generate
from .reference import Expected

SECONDS_TO_START = 120


class Lost(Exception):
    """A worker has crashed or hung."""


class CannotStart(Exception):
    """A device or a compiler is not there."""


class Difference(NamedTuple):
    side: str
    kind: str
    """What stays the same while a case shrinks."""
    detail: str


class Verdict(NamedTuple):
    differences: list[Difference]
    passes: tuple[str, ...]


def serve(connection: Connection, device: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    devices.configure(device)
    while True:
        try:
            function, arguments = connection.recv()
        except EOFError:
            return
        connection.send(function(*arguments))


class Worker:
    """A process with one device, which starts when it is first needed and again after it is lost."""

    def __init__(self, device: str, packages: set[str], patience: float):
        self.device, self.packages, self.patience = device, packages, patience
        self.process: Any = None

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        process = context.Process(target=serve, args=(theirs, self.device), daemon=True)
        process.start()
        theirs.close()
        self.process = process
        for package in sorted(self.packages):
            try:
                self.ask(SECONDS_TO_START, devices.open_device, package)
            except Lost as lost:
                raise CannotStart(f"{package} cannot open `{self.device}`: {lost}") from None

    def stop(self, seconds_of_grace: float = 0) -> int | None:
        process, self.process = self.process, None
        if process is None:
            return None
        process.join(seconds_of_grace)
        process.kill()
        process.join(5)
        return process.exitcode

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self.process is None:
            self.start()
        return self.ask(self.patience, function, *arguments)

    def ask(self, seconds: float, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            self.connection.send((function, arguments))
            if self.connection.poll(seconds):
                return self.connection.recv()
        except (EOFError, OSError):
            raise Lost(f"crashed: status {self.stop(seconds_of_grace=2)}") from None
        self.stop()
        raise Lost(f"hung: no answer in {seconds:g} s")


class Bench:
    """A worker for each device that the sides need."""

    def __init__(self, sides: list[Side], patience: float):
        self.sides = sides
        self.workers = {
            device: Worker(device, {side.package for side in sides if side.device == device}, patience)
            for device in dict.fromkeys(side.device for side in sides)
        }

    def stop(self) -> None:
        for worker in self.workers.values():
            worker.stop()

    def generate(self, seed: int) -> tuple[Case, Expected]:
        """In a worker, so that many jobs do not queue for one interpreter."""
        return self.workers[self.sides[0].device].call(generate, seed)

    def judge(self, case: Case, expected: Expected, only: str | None = None) -> Verdict:
        differences, passes = [], ()
        for side in self.sides:
            if only not in (None, side.name) or (side.package == "numba" and not expected.suits_numba):
                continue
            worker = self.workers[side.device]
            try:
                outcome = worker.call(devices.launch, case, side._replace(counts_passes=False) if only else side)
            except Lost as lost:
                outcome = devices.Outcome({}, error=str(lost))
            if outcome.is_device_lost:
                worker.stop()
            passes += outcome.passes
            if outcome.error is not None:
                differences.append(Difference(side.name, outcome.error.partition(":")[0], outcome.error))
            elif detail := first_difference(outcome.buffers, expected.buffers):
                differences.append(Difference(side.name, "wrong", detail))
        return Verdict(differences, passes)


def first_difference(found: dict[str, np.ndarray], expected: dict[str, np.ndarray]) -> str | None:
    """Bit for bit, except that one NaN is as good as another."""
    for name, right in expected.items():
        left, bits = found[name], f"u{right.itemsize}"
        wrong = np.argwhere((left.view(bits) != right.view(bits)) & ((left == left) | (right == right)))
        if len(wrong):
            at = tuple(wrong[0].tolist())
            return f"{name}{list(at)} is {left[at]}, not {right[at]} ({len(wrong)} wrong)"
    return None
