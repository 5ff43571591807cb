"""Python loops, which tracing unrolls into many passes."""

import os
import random
import re

import numpy as np
import pytest
import scipy.sparse as sp
from dense_checks import check, passes

import kdrv

RANDOM = np.random.default_rng(0)
X, Y, V = RANDOM.random((24, 16)) + 0.5, RANDOM.random(24), RANDOM.random(16)


def centre(x, turns):
    for _ in range(turns):
        x = x - (x * x).mean() / 128
    return x


def balance(x, turns):
    for _ in range(turns):
        x = x / x.sum(axis=1, keepdims=True)
        x = np.sqrt(x / x.sum(axis=0))
    return x


def descend(x, turns):
    w, momentum = V * x[0], 0.0
    for _ in range(turns):
        momentum = 0.5 * momentum + x.T @ (x @ w - Y)
        w = w - momentum / 1000
    return w


def keep_all(x, turns):
    """Each array is read again long after it was made, so none may lend its memory."""
    made = [x.cumsum(1)]
    for _ in range(turns):
        made.append(np.maximum.accumulate(np.sin(made[-1]), 0))
    return sum(made), made[1].ravel().cumsum()


def leapfrog(x, turns):
    earlier = x.T.copy().T
    for _ in range(turns):
        earlier, x = x, (x + earlier.astype("f4")) / x.max() + np.cumsum(x, 0).min(1, keepdims=True)
    return x.argmax(0), earlier


# Each keeps its values near 1, so that errors do not grow. There are three matrices `m` and three rows `r`.
STATEMENTS = [
    "m{} = (m{} + m{}) / 2",
    "m{} = m{} / (m{} * m{}).mean() ** 0.5",
    "m{} = m{} / m{}.max(axis=1, keepdims=True) + 0.25",
    "m{} = (m{} + r{}) / 2",
    "m{} = np.sqrt(m{} + m{}.var(axis=0))",
    "m{} = np.sqrt(m{}.cumsum(1) / m{}.sum(1, keepdims=True) + 0.5)",
    "m{} = (np.maximum.accumulate(m{}, 0) + m{}) / 2",
    "r{} = (r{} + m{}.mean(axis=0)) / 2",
    "r{} = np.sqrt(m{}.T @ (m{} @ r{}) / 384)",
    "r{} = np.sqrt(r{} + (m{} - np.minimum.accumulate(m{}, 0)).max(0) ** 2)",
    "r{} = np.sqrt(r{} / r{}.max() + 0.5)",
]
SEEDS = range(*map(int, os.environ.get("KDRV_SEEDS", "0..6").split("..")))


def plan_of(function, *args):
    """The number of distinct kernels, and of buffers."""
    text = str(kdrv.fuse(function).snapshot("simt", *args))
    return text.count("simt.kernel @"), len(set(re.findall(r"buffer\W+(\d+)", text)))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("function", [centre, balance, descend, keep_all, leapfrog])
def test_a_long_loop_agrees_with_numpy(function, order):
    check(function, X.copy(order), 11, ulps=1000)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_loop_agrees_with_numpy(seed):
    draw = random.Random(seed)
    body = [form.format(*draw.choices("012", k=4)) for form in draw.choices(STATEMENTS, k=draw.randint(3, 7))]
    names = "m0, m1, m2, r0, r1, r2"
    results = ", ".join(draw.sample(names.split(", "), 3))
    print(source := f"def loop({names}):\n    for _ in range(7):\n        {'; '.join(body)}\n    return {results}")
    exec(source, made := {"np": np})
    check(made["loop"], X, X[::-1].copy(draw.choice("CF")), np.sqrt(X), V + 0.5, V + 1, X[3], ulps=10_000)


@pytest.mark.parametrize("function", [centre, balance, descend])
def test_more_turns_need_no_more_kernels_and_no_more_memory(function):
    kernels, buffers = plan_of(function, X, 24)
    assert kernels > 1 and buffers > 1
    assert plan_of(function, X, 48) == (kernels, buffers)


def test_storing_the_cells_so_far_takes_no_pass_of_its_own():
    fused = check(centre, X, 12, ulps=1000)
    assert passes(fused) == 13


def test_cells_that_no_later_pass_reads_are_not_stored():
    def blend(*arrays):
        shares = sum(array / array.sum() for array in arrays)
        return (shares * shares).sum(), shares.max()

    assert "stores an array" not in check(blend, *[X + shift for shift in range(5)], ulps=100).explain()


def test_an_array_that_is_larger_than_its_inputs_is_never_stored():
    def spread(u, v):
        table = u[:, None] * v
        for _ in range(9):
            table = table - table.mean() / 2
        return table.max()

    assert not re.search(r"stores an array.*\n.*u.shape\[0\] by", check(spread, Y, V, ulps=1000).explain())


def test_turns_over_other_arguments_have_kernels_that_name_them():
    text = str(kdrv.fuse(lambda x, y: [each.cumsum() for each in (x, y)]).snapshot("simt", V, V))
    headings = "".join(line for line in text.splitlines() if "simt.kernel @" in line)
    assert '"x"' in headings and '"y"' in headings


def test_a_sparse_loop_keeps_one_set_of_counters():
    def rank(x, turns):
        share = x.sum(axis=0)
        for _ in range(turns):
            share = 0.5 * share + x.T @ (x @ share) / 100
        return share

    x = sp.csr_array(X * (X > 1), dtype="f4")
    np.testing.assert_allclose(kdrv.fuse(rank)(x, 9), rank(x, 9), rtol=1e-5)
    assert plan_of(rank, x, 16) == plan_of(rank, x, 32)
