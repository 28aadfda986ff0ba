"""Moved to reporting/page.py."""

from qiskit_symorg.reporting.page import Headline, Section, provenance_section

__all__ = ["FigureSection", "Headline", "Section", "TableSection", "TextSection", "provenance_section"]
FigureSection = TableSection = TextSection = Section
