"""The example of each page runs, and prints what the page says."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[3] / "docs"


@pytest.mark.parametrize("page", ["arrays.md", "sparse.md"])
def test_the_example_prints_its_plan(page, run_script, device_kind):
    source, plan = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", (DOCS / page).read_text(), re.DOTALL).groups()
    done = run_script(source, KDRV_DEVICE=device_kind)
    assert done.stdout == plan, done.stderr
