"""Sectors worked out from generators, or from commuting groups."""
