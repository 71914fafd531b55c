// What a lasso or a box encloses. Plotly draws the outline, but says what is in it only after it has redrawn every point.
import { byId } from "./dom.js";
import { placesOf } from "./marks.js";

const LEAST_PIXELS = 8;

function isInside([x, y], outline) {
  let inside = false;
  for (const [index, [x1, y1]] of outline.entries()) {
    const [x2, y2] = outline.at(index - 1);
    if (y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1)) inside = !inside;
  }
  return inside;
}

/** The box from a path's start to its end. As Plotly draws it, a thin one reaches right across the plot. */
function boxOf(path) {
  const sides = [0, 1].map((side) => [path[0][side], path.at(-1)[side]]);
  const [width, height] = sides.map(([from, to]) => Math.abs(to - from));
  const isThin = (size, other) => size < Math.min(0.6 * other, 12);
  const [left, right] = isThin(width, height) ? [-1e5, 1e5] : sides[0];
  const [top, bottom] = isThin(height, width) ? [-1e5, 1e5] : sides[1];
  return [
    [left, top],
    [right, top],
    [right, bottom],
    [left, bottom],
  ];
}

/** `visible` gives the rows that can be caught. The listener gets those that were, and the event that ended the drag. */
export function onLasso(visible, listener) {
  const plot = byId("features");
  let path = null;
  const placeOf = (event) => {
    const { left, top } = plot.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  const start = (event) => {
    const isSelecting = event.target.matches(".nsewdrag") && ["lasso", "select"].includes(plot.layout.dragmode);
    path = isSelecting && event.button === 0 ? [placeOf(event)] : null;
  };
  const end = (event) => {
    const drawn = path;
    path = null;
    if (!drawn?.some(([x, y]) => Math.max(Math.abs(x - drawn[0][0]), Math.abs(y - drawn[0][1])) >= LEAST_PIXELS))
      return;
    const [outline, rows] = [plot.layout.dragmode === "lasso" ? drawn : boxOf(drawn), visible()];
    const places = placesOf(rows);
    listener(
      rows.filter((_, index) => places[index] && isInside(places[index], outline)),
      event,
    );
  };
  plot.addEventListener("pointerdown", start, true);
  addEventListener("pointermove", (event) => path?.push(placeOf(event)), true);
  addEventListener("pointerup", end, true);
  addEventListener("pointercancel", () => (path = null), true);
}
