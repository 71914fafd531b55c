#!/usr/bin/env python3
"""Rewrite the tables of docs/config.md from the schema."""

from pathlib import Path

from dracula.project.config.reference import reference_tables

MARKER = "<!-- The rest is written by scripts/config_reference.py. -->\n\n"

if __name__ == "__main__":
    page = Path(__file__).parent.parent / "docs" / "config.md"
    introduction = page.read_text(encoding="utf-8").split(MARKER)[0]
    page.write_text(introduction + MARKER + reference_tables(), encoding="utf-8")
