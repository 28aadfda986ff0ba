"""Tables for the terminal and for a file at once."""

import csv


def write_table(path, header, rows):
    """Save CSV, and print Markdown."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()
