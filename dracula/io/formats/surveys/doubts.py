"""What a survey says against one of its own spectra, as entries of `Spectrum.meta`."""

from typing import Any


def sky_fibre() -> dict[str, Any]:
    """For a fibre that was put on blank sky."""
    return {"is_sky": True, "notes": ["a sky fibre, with no class or redshift"]}


def doubted_redshift(survey: str, evidence: str = "") -> dict[str, Any]:
    """For a spectrum whose redshift the pipeline does not stand by. `evidence` is the flag that says so."""
    doubt = f"{survey} doubts its redshift" + (f" ({evidence})" if evidence else "")
    return {"redshift_doubt": doubt, "notes": [f"{doubt}, so it is not used"]}
