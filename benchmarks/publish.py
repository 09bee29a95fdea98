"""Draw the manual's tables and the README's chart from results.json.

python benchmarks/publish.py

In a page, the comment `<!-- results: NAME ... -->` is followed by those tables, as one.
"""

import re
from pathlib import Path

from results import load, markdown_head, markdown_row

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PLACE = re.compile(r"(?m)^(<!-- results: (.+) -->\n)(?:\|.*\n)*")


def joined(names):
    """The first table's titles, and all the rows."""
    tables = [load()[name] for name in names.split()]
    return tables[0][0], [row for table in tables for row in table[1:]]


def redrawn(text):
    def table(place):
        titles, rows = joined(place[2])
        lines = markdown_head(titles), *map(markdown_row, rows)
        return place[1] + "".join(f"{line}\n" for line in lines)

    return PLACE.sub(table, text)


def draw_chart(rows, path):
    from matplotlib.figure import Figure

    figure = Figure((7.5, 0.9 + 0.45 * len(rows)), layout="constrained")
    ax, most = figure.subplots(), max(row[2] for row in rows)
    for label, column, shift in ("classic tool", 2, -0.2), ("fastest peer", 4, 0.2):
        places = [k + shift for k in range(len(rows))]
        widths = [row[column] - 1 for row in rows]
        bars = ax.barh(places, widths, 0.4, left=1, label=f"against the {label}")
        ax.bar_label(bars, [f"{row[column]:.3g}" for row in rows], padding=3)
    ax.set_yticks(range(len(rows)), [row[0] for row in rows])
    ax.set(xscale="log", xlabel="times faster", xlim=(1, 1.5 * most))
    ax.invert_yaxis()
    ax.xaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(redrawn(page.read_text("utf-8")), "utf-8")
    names = PLACE.search(PAGES[0].read_text("utf-8"))[2]
    draw_chart(joined(names)[1], ROOT / "docs/speed.png")
