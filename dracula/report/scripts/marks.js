// The selection, as rings over the scatter plot.
import { chosen } from "./controls.js";
import { countRows } from "./data.js";
import { byId } from "./dom.js";
import { selection } from "./selection.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** The plot's area, and a function from a row to its place on the screen; to null if it lacks a value. */
function view() {
  const plot = byId("features");
  const area = plot.querySelector(".nsewdrag");
  const [left, top, width, height] = ["x", "y", "width", "height"].map((name) => +area?.getAttribute(name));
  const share = (value, [low, high] = [0, 1]) => (value - low) / (high - low);
  const [xs, ys] = [chosen("x").values, chosen("y").values];
  const placeOf = (row) =>
    (xs[row] ?? null) === null || ys[row] === null
      ? null
      : [
          left + width * share(xs[row], plot.layout.xaxis.range),
          top + height * (1 - share(ys[row], plot.layout.yaxis.range)),
        ];
  const within = ([x, y]) => [Math.min(Math.max(x, left), left + width), Math.min(Math.max(y, top), top + height)];
  return { placeOf, within };
}

const ring = ([x, y], radius) => `M${x - radius},${y}a${radius},${radius} 0 1 0 0,-0.01z`;
const cross = ([x, y], arm) => `M${x - arm},${y - arm}l${2 * arm},${2 * arm}m0,${-2 * arm}l${-2 * arm},${2 * arm}`;

/** Each row's place on the screen; null for one that is not in view. */
export function placesOf(rows) {
  const { placeOf, within } = view();
  return rows
    .map(placeOf)
    .map((place) => (place && within(place).every((at, side) => at === place[side]) ? place : null));
}

/**
 * Only points that are plotted get rings, or a ring would pass for a point. If the row whose spectrum is drawn is not
 * among the `plotted` ones, or lies beyond the view, it gets a cross.
 */
export function drawMarks(plotted) {
  const { placeOf, within } = view();
  const selected = selection.rows.filter((row) => plotted.has(row));
  const [places, own] = [placesOf(selected).filter(Boolean), placeOf(selection.row)];
  const isInView = Boolean(placesOf([selection.row])[0]);
  const hasRing = isInView && plotted.has(selection.row);
  byId("rings").setAttribute("d", places.map((place) => ring(place, places.length > 1000 ? 3.5 : 5)).join(""));
  // Solid rings in a crowd would hide its colours.
  byId("rings").setAttribute("stroke-opacity", places.length > 100 ? 0.45 : 1);
  byId("ring").setAttribute("d", hasRing ? ring(own, 9) : "");
  byId("unplotted-mark").setAttribute("d", own && !hasRing ? cross(within(own), 7) : "");
  const unseen = selection.rows.length - selected.length;
  const key = [
    places.length &&
      `Rings mark the selection${hasRing ? ", and the thick one is of the spectrum that is drawn" : ""}.`,
    own &&
      !hasRing &&
      `The cross is where the drawn one ${isInView ? "would lie; it is not plotted" : "lies beyond the view"}.`,
    unseen && `Selected, but not among these points: ${countRows(unseen)}.`,
  ];
  byId("marks-key").textContent = key.filter(Boolean).join(" ");
}

/** The one of some rows that an arrow key leads to from another. */
export function nextPoint(rows, from, key) {
  const { placeOf } = view();
  const [start, [across, down]] = [placeOf(from), DIRECTIONS[key]];
  if (!start) return rows[0];
  let [best, least] = [undefined, Infinity];
  for (const row of rows) {
    const [dx, dy] = placeOf(row).map((value, index) => value - start[index]);
    const [ahead, aside] = [dx * across + dy * down, Math.abs(dx * down - dy * across)];
    if (ahead > 0 && ahead + 3 * aside < least) [best, least] = [row, ahead + 3 * aside];
  }
  return best;
}
