"""Read and rebin with specutils, and print the loop's seconds: specutils_loop.py CATALOG FOLDER EVERY"""

import csv
import sys
import time
import warnings
from pathlib import Path

import astropy.units as u
import numpy as np
from astropy.io import ascii
from specutils import Spectrum
from specutils.manipulation import FluxConservingResampler

warnings.simplefilter("ignore")
grid, resample = np.arange(3900, 7101, 10) * u.AA, FluxConservingResampler()
started = time.perf_counter()
for row in list(csv.DictReader(Path(sys.argv[1]).read_text().splitlines()))[:: int(sys.argv[3])]:
    # specutils refuses text with no header, so its own table reader is called directly.
    table = ascii.read(f"{sys.argv[2]}/{row['file']}", format="no_header", guess=False)
    stretch = 1 if row["rest_frame"] == "1" else 1 + float(row["redshift"] or "nan")
    if np.isfinite(stretch):
        resample(Spectrum(spectral_axis=table["col1"].data / stretch * u.AA, flux=table["col2"].data * u.one), grid)
print(time.perf_counter() - started)
