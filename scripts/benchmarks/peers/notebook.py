"""What plain_pipeline.py does, with DRACULA in one process: notebook.py CATALOG FOLDER"""

import sys

import dracula

spectra = dracula.SpectrumSet.read(catalog=sys.argv[1], folder=sys.argv[2])
model = dracula.Model.fit(spectra, "pca", reducer_settings={"n_components": 4}, where={"phase": (-3, 3)})
dracula.plots.corner(model).savefig("notebook.png")
