"""The columns that DRACULA understands, and the other names that people give them."""

import re
from collections.abc import Collection

# Compared without case, spaces, punctuation or a unit in brackets. Groups set apart by ";" are in
# order of preference; two columns from one group are ambiguous.
ALIASES = {
    "file": "file; filename asciifile; path filepath fname specfile spectrumfile; fitsfile",
    "name": "name; iauname; object objectname objname sn snname supernova target targetname star designation",
    "redshift": "redshift; zhel zhelio zheliocentric; zspec specz zsp zspectro; z",
    "redshift_error": "redshifterror; redshifterr eredshift",
    "rest_frame": "restframe; deredshifted isrestframe",
    "mjd": "mjd; mjdobs obsmjd; jd jdobs; dateobs obsdate; date",
    "t_max": "tmax; mjdmax maxmjd; jdmax; maxdate",
    "phase": "phase; phasedays; epoch age",
    "label": "label; type objtype class subtype sptype spectraltype",
    "snr": "snr; signaltonoise s2n",
    "ebv": "ebv; mwebv ebvmw",
    "medium": "medium; wlmedium",
    "wavelength_unit": "wavelengthunit",
    "flux_unit": "fluxunit",
    "archive_wavelength_unit": "wlunits",
    "archive_flux_unit": "specunits",
    "spectrum": "spectrum",
    "spectrum_type": "spectrumtype; spectype",
}
KNOWN = {alias: name for name, groups in ALIASES.items() for alias in groups.replace(";", "").split()}


def plain(heading: str) -> str:
    """A heading as ALIASES spells it."""
    spelt_out = re.sub(r"(?i)^s/n$", "snr", re.sub(r"(?i)e\(b-v\)", "ebv", heading))
    return re.sub(r"[\W_]", "", re.sub(r"[\[(].*[\])]$", "", spelt_out.lower()))


def column_named(columns: Collection[str], name: str) -> str | None:
    """The one of `columns` that a user means by `name`."""
    by_spelling = {plain(column): column for column in columns}
    found = name if name in columns else by_spelling.get(plain(name)) or KNOWN.get(plain(name))
    return found if found in columns else None
