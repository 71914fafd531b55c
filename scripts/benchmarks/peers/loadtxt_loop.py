"""Only read every spectrum: loadtxt_loop.py CATALOG FOLDER"""

import csv
import sys
from pathlib import Path

import numpy as np

for row in csv.DictReader(Path(sys.argv[1]).read_text().splitlines()):
    np.loadtxt(f"{sys.argv[2]}/{row['file']}")
