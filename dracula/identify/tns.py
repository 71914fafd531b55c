"""The fields of a classification report to the Transient Name Server, as text to copy. Nothing is sent."""

import re
from datetime import datetime, timedelta

import numpy as np

from dracula import __version__
from dracula.data.objects import HOST_SUFFIX
from dracula.identify.sketch import Sketch
from dracula.identify.words import evidence_in_words, in_words

_MJD_ZERO = datetime(1858, 11, 17)
_TYPES = {
    "Ia-normal": "SN Ia",
    "Ia-91T": "SN Ia-91T-like",
    "Ia-91bg": "SN Ia-91bg-like",
    "Iax": "SN Iax[02cx-like]",
    "Ia-peculiar": "SN Ia-pec",
    "stripped": "SN Ib/c",
    "nova": "Nova",
    "star": "Varstar",
    "galaxy": "Galaxy",
    "quasar": "QSO",
    **{name: f"SN {name}" for name in ("Ia", "Ia-CSM", "II", "IIn", "IIb", "Ib", "Ic", "Ic-BL", "Ibn")},
    **{name: name for name in ("SLSN-I", "SLSN-II", "TDE", "CV", "AGN")},
}
"""As that server spells them."""
_FILL_IN = "(fill in)"
_IAU_NAME = re.compile(r"\d{4}[A-Za-z]{1,4}")
"""That server knows an object by this, and not by a survey's own name for it."""
_NOT_ASCII = re.compile(r"(?i)\.(fits?|fz|json|gz|vot|xml)$")


def classification_report(sketch: Sketch) -> str:
    """A field on each line. What a spectrum cannot tell is marked to be filled in."""
    line, (answer, *doubts) = sketch.line, in_words(sketch.line)
    name, is_near = re.sub(r"(?i)^(SN|AT|TDE)[ _]?(?=\d{4})", "", line["name"]), line["kind"] == "star"
    decimals = 3 if line["redshift_from"] == "fitted" and line["kind"] == "transient" else 4
    is_host, file = name.endswith(HOST_SUFFIX), line["file"].rpartition("/")[2]
    name = name.removesuffix(HOST_SUFFIX)
    is_dated = 0 < line["mjd"] < 1e5
    fields = {
        "Object name": name if _IAU_NAME.fullmatch(name) else _FILL_IN,
        "Classifiers": _FILL_IN,
        "Reporting group": _FILL_IN,
        "Object type": _TYPES.get(line["type"], "Other"),
        "Redshift": "" if is_near or np.isnan(line["redshift"]) else f"{line['redshift']:z.{decimals}f}",
        "Remarks": " ".join([f"DRACULA {__version__} gives {answer}.", *doubts, *evidence_in_words(sketch)]),
        "Spectrum type": "Host" if is_host else "Object",
        "Observation date (UT)": f"{_MJD_ZERO + timedelta(line['mjd']):%Y-%m-%d %H:%M:%S}" if is_dated else _FILL_IN,
        "Instrument": _FILL_IN,
        "Exposure time (s)": _FILL_IN,
        "Observers": _FILL_IN,
        "ASCII file": _FILL_IN if line["spectrum"] or _NOT_ASCII.search(file) else file,
    }
    return "\n".join(f"{title}: {' '.join(value.split())}" for title, value in fields.items())
