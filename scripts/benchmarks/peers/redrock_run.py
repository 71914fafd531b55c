"""redrock with its defaults, in one process: redrock_run.py SPECTRA.npz TEMPLATE_FOLDER ANSWERS.npz

Run it with the Python of an environment that has redrock 0.21. The spectra share one grid, so that it rebins its
templates once. That time, and reading, are not counted.
"""

import sys
import time

import numpy as np
from redrock.targets import DistTargetsCopy, Spectrum, Target
from redrock.templates import load_dist_templates
from redrock.zfind import zfind
from scipy.sparse import identity

stored = np.load(sys.argv[1])
wavelength, resolution = stored["wavelength"], identity(len(stored["wavelength"]), format="dia")
pairs = zip(stored["flux"], stored["ivar"], strict=True)
targets = DistTargetsCopy(
    [Target(number, [Spectrum(wavelength, *pair, resolution, resolution.tocsr())]) for number, pair in enumerate(pairs)]
)
templates = load_dist_templates(targets.wavegrids(), sys.argv[2], mp_procs=1)
started = time.perf_counter()
found = zfind(targets, templates, mp_procs=1)[1]
found = found[found["znum"] == 0]
found.sort("targetid")
np.savez(sys.argv[3], redshift=found["z"], kind=np.array(found["spectype"], "U"), seconds=time.perf_counter() - started)
