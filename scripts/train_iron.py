#!/usr/bin/env python3
"""Rebuild the template of Fe II in type Ic supernovae, which is shifted and broadened: see docs/lines.md.

It is the mean of the training spectra near maximum light in which Fe II 5169 has a minimum of its own, aligned on that.
"""

import argparse
from pathlib import Path

import numpy as np
import typer_data

from dracula.data.lines import VACUUM_WAVELENGTH
from dracula.data.units import blueshifted, convert_medium
from dracula.identify.grid import GRID
from dracula.measure.broadening import TEMPLATE
from dracula.measure.curves import BIN, Curves
from dracula.measure.pixels import RestPixels
from dracula.measure.quantities import measure
from dracula.measure.troughs import Trough

IRON = Trough("fe", "Fe II 5169", VACUUM_WAVELENGTH["Fe II 5169"], (5000, 14_000), 700, has_bluer_neighbours=True)
NEAR_MAXIMUM = 15.0
LOGARITHM = np.linspace(-0.2, 0.2, 161)
"""ln λ, from the minimum."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with sn_types/")
    parser.add_argument("--output", type=Path, default=TEMPLATE, help="default: the package's own file")
    arguments = parser.parse_args()
    wavelength = convert_medium(GRID.wavelength, "air", "vacuum")
    centres = np.arange(-60_000, 75_000, BIN)
    of_objects: dict[str, list[np.ndarray]] = {}
    for row in typer_data.every_row(arguments.data):
        if row.is_test or row.label != "Ic" or not (row.redshift and row.phase) or abs(float(row.phase)) > NEAR_MAXIMUM:
            continue
        known, redshift = np.isfinite(row.flux), float(row.redshift)
        pixels = RestPixels(wavelength[known] / (1 + redshift), row.flux[known], np.zeros(known.sum()), redshift)
        velocity = measure(IRON, [pixels])["fe_velocity"].value[0]
        height = Curves.of([pixels], IRON.rest, centres, IRON.smoothing).height[0]
        flux = np.interp(LOGARITHM, np.log(blueshifted(1, centres) / blueshifted(1, velocity))[::-1], height[::-1])
        if np.isfinite(velocity) and (flux > 0).all():
            trend = np.polyval(np.polyfit(LOGARITHM, np.log(flux), 2), LOGARITHM)
            of_objects.setdefault(row.name, []).append(np.log(flux) - trend)
    lines = np.mean([np.mean(own, axis=0) for own in of_objects.values()], axis=0)
    np.savez_compressed(arguments.output, logarithm=LOGARITHM, lines=lines.round(4))
    print(f"Wrote {arguments.output}, from {sum(map(len, of_objects.values()))} spectra of {len(of_objects)} objects.")


if __name__ == "__main__":
    main()
