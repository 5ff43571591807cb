"""The cache on disk. A hit stores nothing, and a miss adds a byte or more to the ledger."""

import os

import pytest

SCRIPT = """
    import os
    import numpy as np
    from kdrv import cuda

    SCALE = int(os.environ.get("SCALE", 2))
    TABLE = np.arange(5000) + int(os.environ.get("FIRST", 0))

    @cuda.jit(device=True)
    def scaled(x):
        return x * SCALE + {offset}

    @cuda.jit(fma="NO_FMA" not in os.environ, **({{"cache": False}} if "NO_CACHE" in os.environ else {{}}))
    def fill(out):
        out[0] = scaled(TABLE[out.size + 4000])

    out = np.zeros(1, np.int64)
    fill[1, 1](out)
    print(out[0])
"""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def run_cached(run_script, device_kind, folder):
    def run(source, **variables):
        settings = {"KDRV_DEVICE": device_kind, "KDRV_CACHE_DIR": str(folder), "KDRV_CACHE_MB": ""}
        return run_script(source, **settings | variables)

    return run


@pytest.fixture
def answer(run_cached):
    def run(offset=0, **variables):
        done = run_cached(SCRIPT.format(offset=offset), **variables)
        assert done.returncode == 0, done.stderr
        return int(done.stdout)

    return run


def entries(folder):
    return sorted(folder.glob("*.kdrv"))


def stored(folder):
    return (folder / "kdrv-ledger").stat().st_size


def test_a_second_process_compiles_nothing(answer, folder):
    assert answer() == 8002
    before = stored(folder)
    assert answer() == 8002
    assert (len(entries(folder)), stored(folder)) == (1, before)
    assert folder.stat().st_mode & 0o077 == 0


def test_whatever_shapes_the_code_is_in_the_key(answer, folder):
    assert answer() == 8002
    assert answer(SCALE="3") == 12003
    assert answer(FIRST="1") == 8004
    assert answer(offset=1) == 8003
    assert answer(NO_FMA="1") == 8002
    assert answer(KDRV_PIPELINE="none") == 8002
    assert len(entries(folder)) == 6


def test_each_simulator_has_its_own_code(answer, folder):
    assert [answer(KDRV_DEVICE=device) for device in ("sim", "sim-tuned")] == [8002, 8002]
    assert len(entries(folder)) == 2


@pytest.mark.parametrize(
    "damage",
    [lambda good: b"", lambda good: good[:-1], lambda good: good[:-99] + bytes([good[-99] ^ 1]) + good[-98:]],
    ids=["empty", "short", "flipped"],
)
def test_a_damaged_entry_is_replaced(answer, folder, damage):
    answer()
    [entry] = entries(folder)
    good = entry.read_bytes()
    entry.write_bytes(damage(good))
    assert answer() == 8002
    assert entry.read_bytes() == good


def test_an_entry_under_another_name_is_not_used(answer, folder):
    answer()
    answer(SCALE="3")
    first, second = entries(folder)
    second.write_bytes(first.read_bytes())
    assert (answer(), answer(SCALE="3")) == (8002, 12003)


def test_a_folder_that_cannot_be_written_costs_only_a_compilation(answer, folder):
    folder.write_text("a file")
    assert answer() == answer(KDRV_CACHE_DIR=str(folder / "below")) == 8002
    assert folder.read_text() == "a file"


@pytest.mark.parametrize("switch", [{"KDRV_CACHE_MB": "0"}, {"NO_CACHE": "1"}])
def test_it_can_be_turned_off(answer, folder, switch):
    assert answer(**switch) == 8002
    assert not folder.exists()


def test_a_bad_limit_is_named(run_cached):
    assert "KDRV_CACHE_MB is `lots`" in run_cached(SCRIPT.format(offset=0), KDRV_CACHE_MB="lots").stderr


def test_it_stays_under_its_limit_and_spares_other_files(run_cached, folder):
    folder.mkdir()
    (folder / "mine.kdrv").write_text("an artifact")
    os.utime(folder / "mine.kdrv", (0, 0))
    source = """
        import numpy as np
        from kdrv import cuda

        for first in range(16):
            table, out = np.random.default_rng(first).integers(0, 256, 100_000, np.uint8), np.zeros(1)

            @cuda.jit
            def pick(out):
                out[0] = table[out.size]

            pick[1, 1](out)
            assert out[0] == table[1]
    """
    done = run_cached(source, KDRV_CACHE_MB="1", KDRV_DEVICE="sim")
    assert done.returncode == 0, done.stderr
    assert 1 << 19 < sum(entry.stat().st_size for entry in entries(folder)) <= 1 << 20
    assert (folder / "mine.kdrv").read_text() == "an artifact"


def test_processes_may_race_to_store(run_cached, folder):
    source = """
        import multiprocessing
        import numpy as np
        from kdrv import cuda

        def work(_):
            out = np.zeros(8)
            for value in range(8):
                @cuda.jit
                def store(out):
                    out[value] = value

                store[1, 1](out)
            return out.tolist()

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(4) as pool:
                assert pool.map(work, range(8), chunksize=1) == [list(range(8))] * 8
    """
    done = run_cached(source)
    assert done.returncode == 0, done.stderr
    assert {path.name for path in folder.iterdir()} == {"kdrv-ledger", *(entry.name for entry in entries(folder))}
    assert len(entries(folder)) == 8
