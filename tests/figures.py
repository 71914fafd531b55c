"""What a referee would object to in a figure: words on words, words off the page, and legends on the data."""

from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.legend import Legend
from matplotlib.path import Path

from dracula.plots.drawing.style import in_style


class _Recorder(RendererAgg):
    """It notes the outline of every line of text, in pixels from the bottom left, and draws none."""

    def __init__(self, *size):
        super().__init__(*size)
        self.words = []

    def draw_text(self, gc, x, y, words, font, angle, *_, **__):
        width, height, descent = self.get_text_width_height_descent(words, font, False)
        box = np.array([0, width, width, 0]) + 1j * np.array([-descent, -descent, height - descent, height - descent])
        corners = x + 1j * (self.height - y) + np.exp(1j * np.radians(angle)) * (box + 0.04 * (box.mean() - box))
        if words.strip():
            self.words.append((words, Path(np.c_[corners.real, corners.imag][[0, 1, 2, 3, 0]])))


def faults_of(figure):
    """Each in words."""
    FigureCanvasAgg(figure)
    renderer = _Recorder(*figure.canvas.get_width_height(), figure.dpi)
    with in_style():
        figure.draw(renderer)
    boxes = [outline.get_extents() for _, outline in renderer.words]
    found = [
        f"{first!r} lies on {second!r}"
        for ((first, one), box), ((second, other), other_box) in combinations(
            zip(renderer.words, boxes, strict=True), 2
        )
        if box.overlaps(other_box) and one.intersects_path(other)
    ]
    page = figure.bbox.padded(1)
    found += [
        f"{words!r} is off the page"
        for (words, _), box in zip(renderer.words, boxes, strict=True)
        if page.count_contains(box.corners()) < 4
    ]
    for legend in (one for one in figure.findobj(Legend) if one.get_visible() and not one.get_frame_on()):
        box = legend.get_window_extent(renderer).padded(-4)
        for axes in (one for one in figure.axes if one.get_visible() and one.bbox.overlaps(box)):
            points = [
                line.get_transform().transform(line.get_xydata()) for line in axes.lines if len(line.get_xydata()) > 2
            ]
            points += [axes.transData.transform(one.get_offsets()) for one in axes.collections]
            if any(box.count_contains(one[[axes.bbox.contains(*point) for point in one]]) for one in points):
                found.append(f"the legend of {legend.get_texts()[0].get_text()!r} lies on the data")
    return found
