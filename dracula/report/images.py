"""Figures as the page holds them."""

import io

from matplotlib.figure import Figure

from dracula.plots.drawing.style import save


def as_png(figure: Figure) -> bytes:
    image = io.BytesIO()
    save(figure, image, format="png", dpi=110)
    return image.getvalue()
