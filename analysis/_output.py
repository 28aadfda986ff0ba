"""The options, tables and figures that the scripts share."""

import argparse
import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00")
MARKERS = "os^Dv"


def parse_options(
    script: str, description: str, own: Mapping[str, Mapping[str, Any]] | None = None
) -> argparse.Namespace:
    """Read --out, --quick and the script's `own` arguments, and make the folder."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default=Path("output", Path(script).stem), help="folder to write")
    parser.add_argument("--quick", action="store_true", help="a reduced size, to check that the script runs")
    for name, settings in (own or {}).items():
        parser.add_argument(name, **settings)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    return options


def write_csv(path: Path, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def show_table(path: Path, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Save as CSV, and print as Markdown."""
    write_csv(path, header, rows)
    print(f"\n{path}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{c:z.3f}" if isinstance(c, float) else str(c) for c in row) + " |")


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), dpi=110, layout="constrained")
