"""Moved to core/text.py."""

from qiskit_symorg.core.text import Numbers, cell_text, printable

__all__ = ["Numbers", "cell_text", "csv_text", "printable"]
csv_text = Numbers.to_csv
