"""The least that gives clusters and a plot, with no errors or checks: plain_pipeline.py CATALOG FOLDER"""

import csv
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.signal import savgol_filter
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

edges, rows, phases = np.arange(3895, 7106, 10), [], []
for row in csv.DictReader(Path(sys.argv[1]).read_text().splitlines()):
    wavelength, flux = np.loadtxt(f"{sys.argv[2]}/{row['file']}", usecols=(0, 1), unpack=True)
    wavelength /= 1 if row["rest_frame"] == "1" else 1 + float(row["redshift"] or "nan")
    if wavelength[0] <= 4000 and wavelength[-1] >= 7000 and np.isfinite(flux).all():
        binned = np.diff(np.interp(edges, wavelength, np.cumsum(flux * np.gradient(wavelength))))
        if (smooth := savgol_filter(binned, 21, 2)[10:-10]).min() > 0:
            rows.append(np.diff(np.log(smooth)))
            phases.append(float(row["phase"] or "nan"))
features = PCA(4).fit_transform(np.array(rows))[np.abs(phases) <= 3]
labels = KMeans(4, n_init=100, random_state=0).fit_predict(features)
figure = Figure((8, 8))
for (down, across), axes in np.ndenumerate(figure.subplots(4, 4)):
    axes.scatter(features[:, across], features[:, down], 6, labels)
figure.savefig("plain.png")
