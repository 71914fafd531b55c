"""How a spectrum's file was understood, in words."""

import numpy as np

from dracula.data.spectrum import Spectrum

_ERRORS = {
    "sigma": "σ",
    "variance": "a variance, turned into σ",
    "ivar": "an inverse variance, turned into σ",
}


def how_it_was_read(spectrum: Spectrum) -> dict[str, object]:
    """By title. What is not known is empty or False."""
    meta, wavelength = spectrum.meta, spectrum.wavelength
    frame = (
        "rest frame"
        if meta.get("rest_frame")
        else "observed frame"
        if "rest_frame" in meta
        else "taken as observed frame"
    )
    redshift = f"{meta['redshift']:.6g}" if "redshift" in meta else "unknown"
    if meta.get("unused_redshift") and "redshift" not in meta:
        redshift += f" (the header says {meta['unused_redshift']:g}, but not whether it was removed)"
    return {
        "format": meta["format"],
        "columns": ", ".join(f"{role} from {name}" for role, name in meta.get("columns", {}).items()),
        "pixels": f"{len(wavelength)}, of which {np.isnan(spectrum.flux).sum()} masked",
        "range": f"{wavelength[0]:.2f} to {wavelength[-1]:.2f} Å, {meta.get('medium', 'air or vacuum not stated')}",
        "units": f"{meta['wavelength_unit']} (from {meta['wavelength_unit_from']})",
        "flux units": meta.get("flux_unit", "not stated; taken as per wavelength"),
        "errors": _ERRORS.get(meta.get("error_kind", ""), "none; they will be estimated from the scatter"),
        "redshift": f"{redshift}, {frame}",
        "object": meta.get("name"),
        "position": "ra" in meta and f"RA {meta['ra']:.5f}°, Dec {meta['dec']:+.5f}°",
        "class": ", ".join(dict.fromkeys(filter(None, (meta.get("label"), meta.get("subclass"))))),
        "S/N": "snr" in meta and f"{meta['snr']:.4g}",
        "phase": "phase" in meta and f"{meta['phase']:g} days",
        "notes": "; ".join(meta["notes"]),
    }
