"""Writes the case of a seed.

Each fragment is meant to be well defined and free of races. The reference has the last word: a draft that it finds
undefined is dropped for the seed's next one.
"""

import itertools
import random

from ..case import Case
from ..reference import Expected, Undefined, interpret
from .kernels import KernelWriter


def generate(seed: int) -> tuple[Case, Expected]:
    for draft in itertools.count():
        case = KernelWriter(random.Random(f"{seed}/{draft}")).case()
        try:
            return case, interpret(case)
        except Undefined:
            continue
