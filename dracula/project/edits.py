"""Which inputs a file of the user's, in an output's place, belongs to. It goes by content, never by date."""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from dracula.io.replacing import write_json

Inputs = dict[str, str | None]


class Edits:
    """For each output's name: the inputs that each content was tied to, and those under which it was last refused."""

    def __init__(self, store: Path) -> None:
        self._store = store

    def tie(self, name: str, content: str, inputs: Inputs) -> None:
        """Note a file before the inputs change, so that it is not later taken for one made from the new ones."""
        known = self._read()
        if content not in known.setdefault(name, {}):
            known[name][content] = inputs
            write_json(self._store, known)

    def inputs_of(self, name: str, content: str, recorded: Inputs | None, now: Inputs, ours: Collection[str]) -> Inputs:
        """What the file was made from. `recorded` is what its step last ran on, and `ours` all that steps wrote."""
        known = self._read()
        entry, before = known.setdefault(name, {}), json.dumps(known)
        if content not in entry:
            # Each step ties the edits that it finds. So this one is newer than any input that a step has replaced,
            # and than any refusal. An input of the user's own may have changed before it or after.
            follows_a_step = recorded is None or any(
                now[role] in ours for role in now if now[role] != recorded.get(role)
            )
            entry[content] = now if follows_a_step or entry.get("refused under") == now else recorded
        if entry[content] != now:
            entry["refused under"] = now
        if json.dumps(known) != before:
            write_json(self._store, known)
        return dict(entry[content])

    def _read(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self._store.read_text(encoding="utf-8")))
        return {}
