"""The page itself. All text goes through the template's escaping."""

import base64
import io
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from dracula.core.arrays import Array
from dracula.plots.drawing.style import save

SPECTRUM_VALUES = 1_600_000
"""The most flux values that the page holds, and as many again for reconstructions."""
MOST_COLUMNS = 600


def embedded(figure: Figure) -> str:
    """A figure as a data URL."""
    image = io.BytesIO()
    save(figure, image, format="png", dpi=110)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def coarse(values: Array) -> Array:
    """Averages of neighbouring columns, so that there are at most MOST_COLUMNS."""
    width = -(-values.shape[-1] // MOST_COLUMNS)
    whole = values[..., : values.shape[-1] // width * width]
    return np.asarray(whole.reshape(*values.shape[:-1], -1, width).mean(axis=-1))


def packed(spectra: Array) -> dict[str, Any]:
    """Rows at two bytes a value: 1 to 65535 spans each row's range, and 0 is a missing pixel."""
    spectra = coarse(spectra)
    known = np.isfinite(spectra)
    low = np.nan_to_num(spectra.min(axis=1, where=known, initial=np.inf), posinf=0)
    step = np.maximum(spectra.max(axis=1, where=known, initial=-np.inf) - low, 1e-300) / 65534
    levels = np.where(known, 1 + np.round((spectra - low[:, None]) / step[:, None]), 0).astype("<u2")
    return {"levels": base64.b64encode(levels.tobytes()).decode(), "low": rounded(low), "step": rounded(step)}


def rounded(values: Array) -> list[float | None]:
    """Numbers as short JSON, with null for NaN."""
    return [float(f"{value:.5g}") if np.isfinite(value) else None for value in values.tolist()]


def _cell(value: Any) -> str:
    if value is None:
        return "–"
    return f"{value:.4g}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)


def render(title: str, sections: list[dict[str, Any]]) -> str:
    """The page. A section has a `title`, and may have `warnings`, `text`, `tables`, `folded`, `images`, `explorer`."""
    from plotly.offline import get_plotlyjs

    explorer = next((section["explorer"] for section in sections if "explorer" in section), None)
    environment = Environment(loader=PackageLoader("dracula.report"), autoescape=True, undefined=StrictUndefined)
    environment.filters["cell"] = _cell
    return environment.get_template("report.html").render(
        title=title, sections=sections, explorer=explorer, plotly=get_plotlyjs() if explorer else ""
    )
