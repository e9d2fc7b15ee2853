"""Presets and skills: finding, parsing and precedence."""

from squad.catalog.cache import load_catalog
from squad.catalog.catalog import Catalog
from squad.catalog.entries import Preset, Problem, Skill, Source

__all__ = ["Catalog", "Preset", "Problem", "Skill", "Source", "load_catalog"]
