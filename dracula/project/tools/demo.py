"""DRAC_DEMO: simulated spectra as ordinary files, and the whole pipeline on them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dracula.core.errors import InputError
from dracula.data.rows import from_records
from dracula.data.simulate import simulate_stars, simulate_supernovae
from dracula.io.replacing import replacing
from dracula.io.table_writing import write_table
from dracula.project import commands
from dracula.project.config.loader import load_config
from dracula.project.project import run_command
from dracula.project.terminal import Terminal

_SUPERNOVA_CONFIG = '''"""DRACULA demo on simulated type Ia supernovae. Edit it, and run DRAC_ALL again."""

CATALOG = "catalog.csv"

# The reducer learns from every spectrum; those near maximum light are clustered.
MASK_WHERE = {"phase": (-3, 3)}
REDUCTION_METHOD = "Autoencoder"
CLUSTERING_METHOD = "KMeans"
KMeans_n_clusters = 4

# For DRAC_COMPARISON.
VAR_PAR, VAR_VALS = "KMeans_n_clusters", [2, 3, 4, 5, 6]
'''
_STAR_CONFIG = '''"""DRACULA demo on simulated stars. Edit it, and run DRAC_ALL again."""

CATALOG = "catalog.csv"
PREPROCESS_preset = "star"
CLASSIFY_preset = "default"
'''


def run_demo(
    given: Path | None, overrides: Sequence[str], terminal: Terminal, *, folder: Path | None, stars: bool
) -> None:
    """Fill an empty folder and run DRAC_ALL there. In an earlier demo's folder, the user's edits are kept."""

    folder = folder or Path("demo_stars" if stars else "demo")
    text, config = _STAR_CONFIG if stars else _SUPERNOVA_CONFIG, folder / (given or "config.py")
    if not config.is_file() or config.read_text(errors="replace").split(".")[0] != text.split(".")[0]:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is in use, and the demo writes over nothing; give a new folder")
        with replacing(config) as scratch:
            scratch.write_text(text, encoding="utf-8")
    if not (folder / "catalog.csv").exists():
        terminal.say(
            f"Wrote {write_simulated(folder, stars=stars)} simulated spectra, a catalogue and a config in {folder}."
        )
    run_command(commands.ALL, load_config(config, overrides), terminal, {})


def write_simulated(folder: Path, *, stars: bool, count: int | None = None) -> int:
    """Write spectra/ and catalog.csv for `count` objects, and give the number of spectra."""

    (folder / "spectra").mkdir(parents=True, exist_ok=True)
    rows = []
    for number, spectrum in enumerate(simulate_stars(count or 300) if stars else simulate_supernovae(count or 120)):
        name = f"spectra/{spectrum.meta['name']}_{number:03}.dat"
        assert spectrum.error is not None
        columns = np.column_stack((spectrum.wavelength, spectrum.flux, spectrum.error))
        np.savetxt(folder / name, columns, "%.3f %.5e %.3e", header="Simulated by DRACULA\nwavelength flux error")
        rows.append({"file": name, **spectrum.meta, "simulated": 1})
    with replacing(folder / "catalog.csv") as scratch:
        write_table(scratch, from_records(rows))
    return len(rows)
