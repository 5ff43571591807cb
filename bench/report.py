"""Print run.py's --json files as Markdown tables, one a file, and chart them: report.py [--chart SVG] JSON...

Ratios are taken only within a file, since only the times of one run compare. The chart needs matplotlib.
"""

import argparse
import json
import statistics
from pathlib import Path

LABELS = {
    "kdrv": "kdrv",
    "numba": "numba-cuda",
    "numba_cuda_mlir": "numba-cuda-mlir",
    "cuda_c": "CUDA C",
    "by_hand": "by hand",
}
# Mid tones, which read on a white page and on a black one.
INK = "#7d8590"
MARKERS = {"kdrv": ("o", "#2f81f7"), "cuda_c": ("x", INK), "by_hand": ("D", "#db6d28"), "numba_cuda_mlir": ("+", INK)}


def load(path):
    """One run, as {target: {kernel: row}}, with kdrv first."""
    results = json.loads(path.read_text())
    if not isinstance(results, dict) or "kdrv" not in results:
        raise ValueError("it has no results for kdrv; make it with `run.py --json FILE kdrv ...`")
    return {target: results[target]["kernels"] for target in LABELS if target in results}


def microseconds(run, target, name):
    """The time of a right answer, or None."""
    row = run.get(target, {}).get(name, {})
    return row["us"] if row.get("right") else None


def speedups(run, target, over):
    """How many times as fast `target` is as `over`, for each kernel that both got right."""
    times = {name: (microseconds(run, over, name), microseconds(run, target, name)) for name in run["kdrv"]}
    return {name: theirs / ours for name, (theirs, ours) in times.items() if theirs and ours}


def shares_of_copy(run):
    rows = run["kdrv"].items()
    return {name: row["limit_us"] / row["us"] for name, row in rows if row.get("right") and row["limit_us"]}


def time_cell(row):
    if not row:
        return ""
    if "error" in row:
        return "failed"
    return f"{row['us']:,.0f}" if row["right"] else "wrong"


def speedup_cell(ratio):
    """Bold marks a loss that shows in two decimals."""
    return f"**{ratio:.2f}**" if round(ratio, 2) < 1 else f"{ratio:,.2f}"


def table(run):
    rivals = [target for target in run if target != "kdrv"]
    columns = [(f"vs {LABELS[rival]}", speedups(run, "kdrv", rival), speedup_cell) for rival in rivals]
    columns.append(("Share of copy", shares_of_copy(run), "{:.0%}".format))
    header = ["Kernel", *(f"{LABELS[target]}, µs" for target in run), *(title for title, _, _ in columns)]
    rows = []
    for name in run["kdrv"]:
        ratios = (show(values[name]) if name in values else "" for _, values, show in columns)
        rows.append([f"`{name}`", *(time_cell(kernels.get(name)) for kernels in run.values()), *ratios])
    for title, average in (("Median", statistics.median), ("Geometric mean", statistics.geometric_mean)):
        averages = (show(average(values.values())) if values else "" for _, values, show in columns)
        rows.append([title, *[""] * len(run), *averages])
    head, *body = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
    return "\n".join([head, "|---|" + "--:|" * (len(header) - 1), *body])


def draw_panel(axes, run):
    ours = speedups(run, "kdrv", "numba")
    names = sorted(run["kdrv"], key=lambda name: ours.get(name, 0))
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.hlines([names.index(name) for name in ours], 1, list(ours.values()), color=MARKERS["kdrv"][1], linewidth=1)
    for target, (marker, color) in MARKERS.items():
        if ratios := speedups(run, target, "numba"):
            fill = color if target == "kdrv" else "none"
            style = {"marker": marker, "color": color, "markerfacecolor": fill, "markersize": 5, "linestyle": ""}
            axes.plot(list(ratios.values()), list(map(names.index, ratios)), label=LABELS[target], **style)
    axes.set_yticks(range(len(names)), names)
    figures = axes.secondary_yaxis("right")
    figures.set_yticks(range(len(names)), [f"{ours[name]:,.2f}×" if name in ours else "failed" for name in names])
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("Speed relative to numba-cuda")
    axes.minorticks_off()
    axes.grid(axis="x", color=INK, alpha=0.25)
    axes.legend(loc="lower right", frameon=False)
    for part in (axes, figures):
        part.tick_params(length=0)
        part.spines[:].set_visible(False)


def chart(runs, path):
    import matplotlib
    from matplotlib.figure import Figure

    colors = dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK)
    # Text stays text, which keeps the file small; the salt and the absent date keep it reproducible.
    with matplotlib.rc_context(colors | {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "kdrv"}):
        height = 0.6 + 0.19 * max(len(run["kdrv"]) for run in runs)
        figure = Figure((4.8 * len(runs), height), layout="constrained")
        for axes, run in zip(figure.subplots(1, len(runs), sharex=True, squeeze=False)[0], runs, strict=True):
            draw_panel(axes, run)
        figure.savefig(path, transparent=True, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="JSON")
    parser.add_argument("--chart", type=Path, metavar="SVG")
    options = parser.parse_args()
    runs = []
    for path in options.files:
        try:
            runs.append(load(path))
        except (OSError, ValueError) as error:
            parser.error(f"cannot read {path}: {error}")
        if options.chart and not speedups(runs[-1], "kdrv", "numba"):
            parser.error(f"the chart compares kdrv with numba, and {path} has no kernel that both got right")
    print("\"vs\" is the other's time over kdrv's: above 1, kdrv is faster. Losses are in bold.")
    for run in runs:
        print(f"\n{table(run)}")
    if options.chart:
        try:
            chart(runs, options.chart)
        except ModuleNotFoundError as error:
            parser.error(f"{error}: the chart needs `pip install matplotlib`")
        except OSError as error:
            parser.error(f"cannot write the chart: {error}")


if __name__ == "__main__":
    main()
