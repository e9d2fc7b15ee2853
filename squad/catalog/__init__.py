"""Presets and skills: finding, parsing and precedence."""

from squad.catalog.catalog import Catalog
from squad.catalog.entries import Preset, Problem, Skill, Source
from squad.catalog.loader import load_catalog

__all__ = ["Catalog", "Preset", "Problem", "Skill", "Source", "load_catalog"]
