"""The page of `kdrv explain --html` and of a notebook, in a real browser."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter
from playwright.sync_api import sync_playwright

import kdrv
from kdrv import cuda

MARKUP = """</script><script>window.ran = 1</script><!-- <img src=x onerror="window.ran = 1"> '&amp;"""
NAME = """<script>ran=1<!--'"&lt;é\\.py"""

SOURCE = f"""\
import numpy as np
import kdrv
from kdrv import cuda

@cuda.jit(device=True)
def square(v):
    return v * v  # </pre></style>{MARKUP}

@cuda.jit("void(float32[:], float32[:])")
def squares(x, out):
    i = cuda.grid(1)
    if i < out.size:
        v = square(x[i])
        out[i] = v

@cuda.jit("void(int32[:])", lineinfo=True)
def shout(x):
    print({MARKUP!r})
    x[0] = 7

@kdrv.vectorize(["float32(float32)"], target="cuda")
def halve(v):
    return v / np.float32(3)
"""


def command(folder, *arguments):
    line = [sys.executable, "-c", "from kdrv._command import main; exit(main())", *arguments]
    return subprocess.run(line, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "these tests need Chromium, which scripts/test installs"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / NAME).write_text(SOURCE)
    assert command(folder, "explain", NAME, "--arch", "sm_90", "--html", "page.html") == ""
    return folder


@pytest.fixture
def visit(browser):
    """Opens a file. No script may fail, none of the user's may run, and nothing else may be fetched."""
    pages, faults = [], []

    def visit(path, **options):
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        page.goto(path.as_uri())
        return page

    yield visit
    for page in pages:
        assert page.evaluate("window.ran") is None and page.locator("img").count() == 0
        page.close()
    assert faults == []


def section_of(page, title):
    return page.locator(".kdrv-section", has=page.locator("h3", has_text=title)).first


def texts(rows):
    """Without their margins."""
    return rows.evaluate_all("rows => rows.map(row => row.lastChild.data.slice(0, -1))")


def show(section, view):
    section.get_by_role("button", name=view, exact=True).dispatch_event("click")
    return section.locator(".kdrv-code details:visible pre > *")


def lit(section):
    return "\n".join(texts(section.locator(".kdrv-code .kdrv-lit:visible")))


def test_a_line_lights_up_what_it_became_at_every_stage(visit, folder):
    section = section_of(visit(folder / "page.html"), "squares(")
    products = {
        "simt": "num.mul",
        "tuned": "num.mul",
        "gpu": "mulf",
        "nvvm": "fmul",
        "llvm": "fmul",
        "ptx": "mul.rn.f32",
    }
    section.locator("[data-line]", has_text="return v * v").click()
    for stage, product in products.items():
        show(section, stage)
        assert product in lit(section) and not re.search(r"store|st\.global", lit(section)), stage

    section.locator("[data-line]", has_text="square(x[i])").click()
    assert "mul.rn.f32" in lit(section) and "ld.global" in lit(section) and "st.global" not in lit(section)
    section.locator(".kdrv-code [data-at]:visible", has_text="st.global").first.click()
    assert texts(section.locator(".kdrv-source .kdrv-lit")) == ["        out[i] = v"]


@pytest.mark.parametrize("kernel", ["squares", "shout"])
def test_the_code_is_what_the_compiler_gives(visit, folder, kernel):
    shown = "\n".join(texts(show(section_of(visit(folder / "page.html"), f"{kernel}("), "ptx")))
    emitted = command(folder, NAME, "--kernel", kernel)

    def instructions(ptx):
        body = ptx.split(f".entry {kernel}__tuned(")[1].split("\n}")[0]
        return re.sub(r"(\$L__\D+|__local_depot|callseq )\d+", r"\1", body)

    assert instructions(shown) == instructions(emitted)
    assert (".loc" in shown) == (kernel == "shout")


def test_a_pass_is_a_diff_and_a_remark_is_under_its_line(visit, folder):
    section = section_of(visit(folder / "page.html"), "squares(")
    show(section, "merge-accesses")
    removed, added = (" ".join(texts(section.locator(f"{tag}:visible"))) for tag in ["del", "ins"])
    assert "simt.load" in removed and "simt.load_wide" in added
    assert "num.mul" not in removed + added, "a line whose values are only renumbered is no change"
    assert "pad-shared" in section.get_by_text("Changed nothing").inner_text()
    remark = section.locator("[data-line]:has-text('out[i] = v') + small")
    assert remark.inner_text().strip() == "vectorize: 4 stores to `out` are one access"
    assert "each thread does the work of 4 neighbours" in section.locator(".kdrv-report").inner_text()


def test_a_function_of_arrays_has_its_plan_and_its_kernels(visit, folder):
    page = visit(folder / "page.html")
    function, step = section_of(page, "is 1 kernel"), section_of(page, "halve_step1")
    assert "array.func" in (code := " ".join(texts(show(function, "array")))) and "simt.kernel" not in code
    step.locator("[data-line]", has_text="return v /").click()
    assert "div.rn.f32" in lit(step)


def test_the_keyboard_is_enough(visit, folder):
    page = visit(folder / "page.html")
    section = section_of(page, "squares(")
    for key in ["Tab", "Tab", "Enter"]:
        page.keyboard.press(key)
    assert section.get_by_role("status").inner_text().startswith("Stage simt.")
    for key in ["Tab"] * (section.locator("button").count()) + ["End", "ArrowUp"]:
        page.keyboard.press(key)
    assert "simt.call" in lit(section)
    assert section.get_by_role("status").inner_text().startswith("Stage simt. From line 13: ")


@pytest.mark.parametrize("scripts", [True, False])
def test_the_users_text_stays_text(visit, folder, scripts):
    page = visit(folder / "page.html", java_script_enabled=scripts)
    assert page.title() == f"kdrv explain {NAME}"
    assert page.locator("script").count() == 1
    assert set(page.locator(".kdrv-source p").all_text_contents()) == {NAME}
    assert f"# </pre></style>{MARKUP}\n" in section_of(page, "squares(").locator(".kdrv-source").text_content()
    assert "</script><script>" in section_of(page, "shout(").locator("[data-name=simt]").text_content()


def test_a_kernels_name_stays_text_and_a_missing_source_is_said_to_be(visit, folder):
    simt = command(folder, NAME, "--kernel", "squares", "--emit", "simt")
    (folder / "named.mlir").write_text(
        simt.replace('name = "squares"', 'name = "{}"'.format(MARKUP.replace('"', r"\22")))
    )
    command(folder, "explain", "named.mlir", "--html", "named.html")
    page = visit(folder / "named.html")
    assert page.locator("h3").text_content().startswith(f"{MARKUP}(x: ")
    assert page.locator(".kdrv-source p").text_content() == f"{NAME} (its text is not known)"
    page.locator("[data-line]", has_text="14").click()
    assert "st.global" in lit(page)


def scale(x):
    x[cuda.grid(1)] *= 3


def test_outputs_in_a_notebook_keep_to_themselves(visit, tmp_path):
    def named(x):
        return (x * x).sum()

    named.__name__ = named.__qualname__ = MARKUP
    x = np.ones(64, np.float32)
    kernel, fused = cuda.jit(scale), kdrv.fuse(named)
    kernel[2, 32](x)
    reports = [kernel.explain(), kernel.explain(), fused.explain(x)]
    assert DisplayFormatter().format(reports[0], include=["text/plain"])[0] == {"text/plain": reports[0]}
    outputs = [DisplayFormatter().format(report)[0]["text/html"] for report in reports]

    own = "<div id=own><h3>a</h3><pre><ins>b</ins><i>c</i></pre><details><summary>d</summary></details><button>"
    styles = "[...own.querySelectorAll('*')].map(e => [...getComputedStyle(e)].map(k => getComputedStyle(e)[k]))"
    (path := tmp_path / "notebook.html").write_text(f"<!doctype html><meta charset=utf-8>{own}</button></div>")
    page = visit(path)
    before = page.evaluate(styles), page.evaluate("Object.keys(window)")
    for output in outputs:
        page.evaluate("html => document.body.append(document.createRange().createContextualFragment(html))", output)
    assert (page.evaluate(styles), page.evaluate("Object.keys(window)")) == before

    first, second, function = (page.locator(".kdrv-section").nth(position) for position in range(3))
    second.locator("[data-line]", has_text="*= 3").click()
    assert "st.global" in lit(second) and lit(first) == ""
    assert first.get_by_role("button", name="ptx", exact=True).count() == 1
    assert function.locator("h3").text_content().startswith(MARKUP)
    function.locator("[data-line]", has_text="(x * x).sum()").click()
    assert "array.reduce sum" in lit(function)


def test_with_no_script_or_style_each_stage_still_opens_and_names_its_lines(visit, tmp_path):
    output = cuda.jit(scale)[2, 32].explain(np.ones(64, np.float32))._repr_html_()
    (path := tmp_path / "bare.html").write_text(re.sub(r"(?s)<(script|style)>.*?</\1>", "", output))
    page = visit(path)
    page.get_by_text("Stage ptx").click()
    line = scale.__code__.co_firstlineno + 1
    assert re.search(rf"^ +{line} \tst\.global", page.locator("body").inner_text(), re.MULTILINE)
