"""The benchmark's report shows losses and faults, and averages only right answers."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

REPORT = Path(__file__).parents[2] / "bench" / "report.py"


def timed(us, limit_us=None, right=True):
    return {"us": us, "limit_us": limit_us, "right": right}


RUN = {
    "numba": {"win": timed(1600), "tie": timed(100), "loss": timed(50), "bad": timed(900), "broken": timed(7)},
    "kdrv": {
        "win": timed(100, 90),
        "tie": timed(100, 40),
        "loss": timed(100),
        "bad": timed(1, 1, right=False),
        "broken": {"error": "TypeError: no"},
    },
    "by_hand": {"win": timed(80)},
}


@pytest.fixture
def report(tmp_path):
    def run(targets, *options):
        path = tmp_path / "run.json"
        path.write_text(json.dumps({target: {"kernels": RUN[target]} for target in targets}))
        return subprocess.run([sys.executable, REPORT, path, *options], capture_output=True, text=True, cwd=tmp_path)

    return run


def test_table(report):
    assert report(RUN).stdout.splitlines()[2:] == [
        "| Kernel | kdrv, µs | numba-cuda, µs | by hand, µs | vs numba-cuda | vs by hand | Share of copy |",
        "|---|--:|--:|--:|--:|--:|--:|",
        "| `win` | 100 | 1,600 | 80 | 16.00 | **0.80** | 90% |",
        "| `tie` | 100 | 100 |  | 1.00 |  | 40% |",
        "| `loss` | 100 | 50 |  | **0.50** |  |  |",
        "| `bad` | wrong | 900 |  |  |  |  |",
        "| `broken` | failed | 7 |  |  |  |  |",
        "| Median |  |  |  | 1.00 | **0.80** | 65% |",
        "| Geometric mean |  |  |  | 2.00 | **0.80** | 60% |",
    ]


def test_chart(report, tmp_path):
    pytest.importorskip("matplotlib")
    assert report(RUN, "--chart", "chart.svg").returncode == 0
    words = set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert {"win", "16.00×", "loss", "0.50×", "bad", "failed", "by hand"} <= words


def test_a_run_that_lacks_a_target_is_refused(report):
    assert "no results for kdrv" in report(["numba"]).stderr
    assert "no kernel that both got right" in report(["kdrv"], "--chart", "chart.svg").stderr
