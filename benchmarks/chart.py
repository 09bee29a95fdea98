"""Draw the README's table of ratios as docs/speed.png.

python benchmarks/chart.py
"""

import re
from pathlib import Path

from matplotlib.figure import Figure

ROOT = Path(__file__).parents[1]
rows = re.findall(
    r"(?m)^\| (.+?) \| (.+?) \| ([\d.]+)\u00d7 \|$",
    (ROOT / "README.md").read_text("utf-8"),
)[::-1]
figure = Figure((7.5, 0.6 + 0.3 * len(rows)), layout="constrained")
ax = figure.subplots()
bars = ax.barh(
    [f"{job}, against {peer}".replace("`", "") for job, peer, _ in rows],
    [float(row[2]) - 1 for row in rows],
    left=1,
)
ax.bar_label(bars, [row[2] for row in rows], padding=3)
ax.set(
    xscale="log",
    xlabel="times faster",
    xlim=(1, 1.5 * max(float(row[2]) for row in rows)),
)
ax.xaxis.set_major_formatter("{x:g}")
ax.spines[["top", "right"]].set_visible(False)
figure.savefig(ROOT / "docs/speed.png", dpi=110)
