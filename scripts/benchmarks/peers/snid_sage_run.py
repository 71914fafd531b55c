"""SNID-SAGE with its defaults, through its Python API: snid_sage_run.py ANSWERS.csv FILE...

Run it with the Python of an environment that has snid-sage 0.9.0.
"""

import csv
import sys
import time
from pathlib import Path

import snid_sage
from snid_sage.snid.snid import preprocess_spectrum, run_snid_analysis

templates = Path(snid_sage.__file__).parent / "templates"
with Path(sys.argv[1]).open("w", newline="") as file:
    answers = csv.writer(file)
    answers.writerow(["file", "type", "subtype", "redshift", "seconds"])
    for path in sys.argv[2:]:
        started = time.perf_counter()
        try:
            result, _ = run_snid_analysis(preprocess_spectrum(path)[0], str(templates), show_plots=False)
            found = [result.consensus_type, result.best_subtype, result.consensus_redshift] if result.success else []
        except ValueError:
            found = []
        answers.writerow([path, *(found or ["", "", ""]), time.perf_counter() - started])
        file.flush()
