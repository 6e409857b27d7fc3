"""Draw docs/choosing.svg from the table in docs/choosing.md."""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

PAGE = Path(__file__).parents[1] / "docs" / "choosing.md"
_ROW = re.compile(r"^\| ([^|]+) \| ([\d.]+) \| ([\d.]+) \|", re.MULTILINE)

if __name__ == "__main__":
    figure = Figure(figsize=(6.5, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, score, speed in _ROW.findall(PAGE.read_text("utf-8")):
        point = float(speed), float(score)
        axes.plot(*point, "o", color="tab:blue")
        axes.annotate(name.replace("`", ""), point, (0, 7), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="Sentences a second, on two cores", ylabel="SemEval macro-F1")
    axes.margins(0.15)
    axes.grid(alpha=0.3, which="both")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "fixed"}):
        figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None})
