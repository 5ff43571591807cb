"""The manual's code runs and prints what its page says, and the manual's links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
FENCE = re.compile(r"^ *```(.*)\n((?s:.*?))^ *```\n", re.MULTILINE)

# Each block that is not run here, by its page and its first words.
NOT_RUN = {
    ("docs/architecture.md", " NumPy, ufuncs"): "a diagram",
    ("docs/artifacts.md", "{"): "a sketch of the manifest",
    ("docs/cli.md", "kdrv FILE ["): "a synopsis",
    ("docs/debugging.md", "import numpy"): "test_checker.py runs it, since it must fail",
    ("docs/debugging.md", "data race on"): "test_checker.py compares it with that failure",
    ("docs/debugging.md", "value = s[t]"): "test_checker.py repairs the first block with it",
    ("docs/snapshots.md", "def test_saxpy"): "it needs syrupy's fixture, as examples/test_snapshots.py has",
}

# Cargo builds the examples, and the doctests in the crates' first pages.
BUILT_RUST = [*ROOT.glob("examples/*.rs"), ROOT / "driver/src/lib.rs", ROOT / "runtime/src/lib.rs"]

# Of a shell's lines only these are run. The others install, build or test.
KDRV_COMMAND = re.compile(r"^(?:\w+=\S+ )*kdrv (?:.*\\\n)*.*", re.MULTILINE)


class Block(NamedTuple):
    page: str
    language: str
    code: str
    output: str | None = None


def read_blocks(page):
    """A `text` block straight after a `python` one is its output."""
    blocks, end = [], 0
    for fence in FENCE.finditer(PAGES[page]):
        language, code = fence.groups()
        if (
            language == "text"
            and blocks
            and blocks[-1].language == "python"
            and PAGES[page][end : fence.start()] == "\n"
        ):
            blocks[-1] = blocks[-1]._replace(output=code)
        else:
            blocks.append(Block(page, language, code))
        end = fence.end()
    return blocks


def excuse_of(block):
    return next((key for key in NOT_RUN if block.page == key[0] and block.code.startswith(key[1])), None)


ALL_BLOCKS = [block for page in PAGES for block in read_blocks(page)]
BLOCKS = [block for block in ALL_BLOCKS if not excuse_of(block)]


def for_each_page_of(blocks):
    pages = {block.page: [other for other in blocks if other.page == block.page] for block in blocks}
    return pytest.mark.parametrize("blocks", pages.values(), ids=pages)


def written_in(language):
    return [block for block in BLOCKS if block.language == language]


def test_each_block_is_checked_or_has_an_excuse_of_its_own():
    assert [block for block in BLOCKS if block.language not in ("python", "rust", "sh", "console")] == []
    assert sorted(filter(None, map(excuse_of, ALL_BLOCKS))) == sorted(NOT_RUN)


@for_each_page_of(written_in("python"))
def test_python_runs_in_order(blocks, tmp_path, capsys):
    names = {"__name__": "__main__"}
    for number, block in enumerate(blocks):
        file = tmp_path / f"block_{number}.py"  # kdrv reads a kernel's source from its file.
        file.write_text(block.code)
        exec(compile(block.code, file, "exec"), names)
        assert capsys.readouterr().out == (block.output or "")


@pytest.fixture
def shell(tmp_path):
    """Runs a line in a folder that has the examples, and the arrays that the manual names."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name, shape in {"x": 1000, "y": 1000, "out": 1000, "scores": (4, 100)}.items():
        np.save(tmp_path / name, np.random.default_rng(list(name.encode())).random(shape, np.float32))
    variables = {name: value for name, value in os.environ.items() if name not in ("KDRV_PIPELINE", "KDRV_TUNE")}
    variables |= {"KDRV_DEVICE": "sim", "PYTHON": sys.executable}
    define = """kdrv() { "$PYTHON" -c 'from kdrv._command import main; raise SystemExit(main())' "$@"; }"""

    def run(line):
        command = ["bash", "-o", "pipefail", "-c", f"exec 2>&1\n{define}\n{line}"]
        done = subprocess.run(command, cwd=tmp_path, env=variables, stdout=subprocess.PIPE, text=True, timeout=120)
        assert done.returncode == 0, f"{line}\n{done.stdout}"
        return done.stdout

    return run


@for_each_page_of([block for block in written_in("sh") if KDRV_COMMAND.search(block.code)])
def test_commands_succeed(blocks, shell):
    for block in blocks:
        for line in KDRV_COMMAND.findall(block.code):
            shell(line)


@for_each_page_of(written_in("console"))
def test_a_command_prints_what_is_shown(blocks, shell):
    for block in blocks:
        line, output = block.code.split("\n", 1)
        assert line.startswith("$ kdrv ")
        assert shell(line.removeprefix("$ ")) == output


def lines_of(rust):
    return [line for line in (line.removeprefix("//!").strip() for line in rust.splitlines()) if line]


@for_each_page_of(written_in("rust"))
def test_rust_is_an_excerpt_of_code_that_is_built(blocks):
    for block in blocks:
        # Looking in an iterator uses it up, so the lines must come in order.
        sources = (iter(lines_of(path.read_text())) for path in BUILT_RUST)
        assert any(all(line in source for line in lines_of(block.code)) for source in sources), block.code


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_and_anchors_resolve():
    def resolves(page, link):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    prose = {page: re.sub(r"`[^`]*`", "code", FENCE.sub("", text)) for page, text in PAGES.items()}
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!\w+://)([^)]*)\)", prose[page])]
    assert links
    assert [link for link in links if not resolves(*link)] == []


def test_the_files_that_pages_name_exist():
    folders = "bench|dialects|docs|driver|examples|frontend|fuzz|passes|python|runtime|scripts|tests"
    named = {path for text in PAGES.values() for path in re.findall(rf"`((?:{folders})/[\w./-]*)[` ]", text)}
    assert named
    assert {path for path in named if not (ROOT / path).exists()} <= {"tests/fixtures/a/b.py"}  # A made-up name.
