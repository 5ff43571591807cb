"""A lambda is found wherever it was written, even in syntax that no kernel could hold."""

import contextlib

import numpy as np

from kdrv import cuda


def first(function, **options):
    return function


def test_lambdas_in_host_syntax():
    table = {"double": lambda x: 2 * x, "negate": lambda x: -x}
    shifted = [lambda x, by=by: x + by for by in (10, 20)]
    with contextlib.nullcontext(lambda x: x * x) as square:
        functions = [*table.values(), *shifted, square, first(lambda x: x - 1, **{})]

    @cuda.jit
    def apply(function, out):
        out[0] = function(3)

    results = np.zeros((6, 1), np.int64)
    for function, out in zip(functions, results, strict=True):
        apply[1, 1](function, out)
    assert results.ravel().tolist() == [6, -3, 13, 23, 9, 2]


def test_lambdas_of_one_line_are_told_apart_where_python_records_no_columns(run_script):
    source = """
        import numpy as np
        from kdrv import cuda

        for function in (lambda x: x + 1, lambda x: (lambda y: y * 10)(x), lambda x: x - 1):
            out, inner = np.zeros(1), cuda.jit(device=True)(function)

            @cuda.jit
            def kernel(out):
                out[0] = inner(3)

            kernel[1, 1](out)
            print(out[0])
    """
    assert run_script(source, KDRV_DEVICE="sim", PYTHONNODEBUGRANGES="1").stdout.split() == ["4.0", "30.0", "2.0"]
