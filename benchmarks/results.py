"""The benchmarks' tables, and the one file that keeps their figures.

With KSPARSE_RECORD=1, a table replaces the one of its name in results.json. Then
`publish.py` draws the manual's tables and the README's chart from that file.
"""

import json
import os
import re
import sys
from pathlib import Path

RESULTS = Path(__file__).with_name("results.json")


def load():
    """By "script/table", the titles and then the rows."""
    return json.loads(RESULTS.read_text("utf-8"))


def record(name, lines):
    text = json.dumps(
        load() | {name: lines}, ensure_ascii=False, indent=1, sort_keys=True
    )
    # A line for each row keeps the history readable.
    text = re.sub(r"\n   (?=\S)|\n  (?=\])", " ", text)
    RESULTS.write_text(text + "\n", "utf-8")


def rounded(cell):
    """A number to three digits, or whole if it has more."""
    if isinstance(cell, float):
        return float(f"{cell:.3g}") if abs(cell) < 999 else round(cell)
    return cell.item() if hasattr(cell, "item") else cell


def markdown_row(cells):
    shown = (f"{c:.3g}" if isinstance(c, float) else c for c in cells)
    return "|" + "".join(" |" if c in (None, "") else f" {c} |" for c in shown)


def markdown_head(titles):
    return f"{markdown_row(titles)}\n|{'---|' * len(titles)}"


class Table:
    """Prints as it grows. One without a name is never recorded."""

    def __init__(self, name, *titles):
        self.name, self.lines = name, [titles]
        print(f"\n{markdown_head(titles)}")

    def add(self, *cells):
        self.lines.append([rounded(cell) for cell in cells])
        print(markdown_row(self.lines[-1]), flush=True)
        if self.name and os.environ.get("KSPARSE_RECORD") == "1":
            record(f"{Path(sys.argv[0]).stem}/{self.name}", self.lines)


def headline(*rows):
    """Rows of the README's table. Each is a job, and then a name and a ratio for each peer."""
    titles = "Job", "Classic tool", "Times faster", "Fastest peer", "Times faster"
    table = Table("headline", *titles)
    for row in rows:
        table.add(*row)
