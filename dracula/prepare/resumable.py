"""Preparation in parts that wait on disk: memory does not grow with their number, and a killed job goes on."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.core.feedback import Feedback
from dracula.core.workers import Workers
from dracula.data.rows import from_records, stacked
from dracula.io.model_files import load_model, save_model
from dracula.io.replacing import plain, replacing
from dracula.io.source import Source
from dracula.prepare.batch import Preparation
from dracula.prepare.rejections import rejected_table


class Parts:
    """Those of one `job`, in a folder of that name under `root`. Any other job's are cleared away."""

    def __init__(self, root: Path, job: str, source: Source) -> None:
        for other in set(root.glob("*")) - {root / job}:
            shutil.rmtree(other)
        self._root = root
        self._files = {root / job / f"{number}.npz": part for number, part in enumerate(source.parts())}

    def prepare(self, preparation: Preparation, workers: Workers, feedback: Feedback) -> None:
        """Make the parts that are not yet there."""
        waiting = [path for path in self._files if not path.exists()]
        if len(waiting) < len(self._files):
            feedback.say(f"Resuming: {len(self._files) - len(waiting)} of {len(self._files)} parts were already done.")
        parts = [self._files[path] for path in waiting]
        with feedback.progress("Preprocessing") as progress:
            batches = workers.map(preparation.of_part, parts, preparation.workers_for(parts))
            for done, (batch, path) in enumerate(zip(batches, waiting, strict=True), 1):
                # As an array, so that reading a block of the matrix does not parse them too.
                records = np.frombuffer(json.dumps(plain([batch.found, batch.rejected])).encode(), np.uint8)
                with replacing(path) as scratch:
                    save_model(scratch, batch.arrays | {"records": records})
                progress(done / len(waiting))

    def blocks(self, name: str) -> Iterator[Any]:
        """Each part's share of one of the MATRICES."""
        for path in self._files:
            yield load_model(path, f"Delete {self._root} and run DRAC_PREPROCESS again.", only=name)[name]

    def kept_blocks(self, name: str, is_kept: Array) -> Iterator[Array]:
        """Likewise, with only the rows that are True in `is_kept`, which has one value for each prepared row."""
        start = 0
        for block in self.blocks(name):
            yield block[is_kept[start : (start := start + len(block))]]

    def tables(self) -> tuple[Table, Table]:
        """What was found of each kept spectrum, and the rejected."""
        found, rejected = [], []
        for block in self.blocks("records"):
            kept, refused = json.loads(block.tobytes())
            found += [from_records(kept)] if kept else []
            rejected += refused
        return stacked(found), rejected_table(rejected)

    def clear(self) -> None:
        shutil.rmtree(self._root)
