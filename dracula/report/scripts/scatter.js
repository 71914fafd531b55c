// The scatter plot. The selection is drawn over it by marks.js, so that selecting never redraws its points.
import { isAnnotated, labelledSpectra, onAnnotations, ownLabels } from "./annotations.js";
import { groupsOf, scaleOf } from "./colours.js";
import { chosen, onControls } from "./controls.js";
import { countRows, data, everyRow, nameOf, written } from "./data.js";
import { byId, count, shortened } from "./dom.js";
import { onLasso } from "./lasso.js";
import { drawMarks, nextPoint } from "./marks.js";
import { axis, draw, escaped, isTouched, padded, quantiles } from "./plotting.js";
import { onSelection, pick, select, selection } from "./selection.js";

const FARTHEST = 1e12;

let plotted = [];
let lassoes = 0;
/** The rows outside the mask that are plotted because the user labelled them. */
let labelled = [];

/** The place of a row that was set aside may be so far off that it would overflow the drawing. */
function placeOn(id, row) {
  const value = chosen(id).values[row];
  return data.aside[row] ? Math.min(Math.max(value, -FARTHEST), FARTHEST) : value;
}

function hoverText(row) {
  const name = shortened(nameOf(row), 50);
  const phase = written("phase", row);
  return escaped(phase ? `${name}, ${phase} d` : name);
}

function points(rows, name, marker) {
  const [x, y] = ["x", "y"].map((id) => rows.map((row) => placeOn(id, row)));
  return {
    type: "scatter",
    mode: "markers",
    name: escaped(shortened(name, 30)),
    x,
    y,
    customdata: rows,
    text: rows.map(hoverText),
    hoverinfo: "text",
    marker: { size: plotted.length > 1500 ? 5 : 7, opacity: 0.85, ...marker },
  };
}

function traces() {
  const [column, isPlotted] = [chosen("colour"), new Set(plotted)];
  if (!column.values || (column.name === "cluster" && data.clusters)) {
    return groupsOf(column, ownLabels()).map(({ rows, name, colour, symbol }) => {
      const shown = rows.filter((row) => isPlotted.has(row));
      return points(shown, name, { color: colour, symbol: symbol ?? "circle" });
    });
  }
  const known = plotted.filter((row) => column.values[row] !== null);
  const unknown = plotted.filter((row) => column.values[row] === null);
  known.sort((a, b) => column.values[a] - column.values[b]);
  const scaled = { ...points(known, column.title, scaleOf(column, known)), showlegend: false };
  return [points(unknown, "Unknown", { color: data.palette.unknown }), scaled];
}

/** The first view leaves out the rows that were set aside: one would squeeze the others into a dot. */
const isDiagram = () => byId("x").value === data.diagram?.x && byId("y").value === data.diagram.y;

function axisFor(id) {
  const usual = plotted.filter((row) => !data.aside[row]).map((row) => chosen(id).values[row]);
  const range = usual.length && usual.length < plotted.length ? { range: padded(quantiles(usual, [0, 1])) } : {};
  const uirevision = JSON.stringify([byId("x").value, byId("y").value, byId("all").checked]);
  return axis(chosen(id).title, {
    automargin: true,
    uirevision,
    ...range,
    ...(isDiagram() && { range: [...data.diagram.limits[id]] }),
  });
}

const labelledOutside = () => everyRow.filter((row) => !(byId("all").checked || data.masked[row]) && isAnnotated(row));

function notes(missing) {
  const single = labelledSpectra().length;
  return [
    missing && `Not plotted, since a value on an axis is missing: ${countRows(missing)}.`,
    labelled.length && `Outside the mask, but plotted for your label or note: ${countRows(labelled.length)}.`,
    single &&
      `Your labels on ${count(single, "single spectrum", "single spectra")} stand beside their dates, and a search finds them.`,
  ];
}

/** The borders and the names of the preset's classes, while the axes are those of its diagram. */
function diagram() {
  if (!isDiagram()) return { traces: [], annotations: [] };
  const { borders, names } = data.diagram;
  const look = { mode: "lines", line: { color: "#555", width: 1 }, hoverinfo: "skip", showlegend: false };
  const style = { showarrow: false, xanchor: "left", yanchor: "top" };
  return {
    traces: [{ ...borders, ...look, customdata: [] }],
    annotations: Object.entries(names).map(([name, [x, y]]) => ({ text: `<b>${escaped(name)}</b>`, x, y, ...style })),
  };
}

function drawScatter() {
  labelled = labelledOutside();
  const wanted = [...everyRow.filter((row) => byId("all").checked || data.masked[row]), ...labelled];
  plotted = wanted.filter((row) => chosen("x").values[row] !== null && chosen("y").values[row] !== null);
  byId("unplotted").textContent = notes(wanted.length - plotted.length)
    .filter(Boolean)
    .join(" ");
  const { traces: borders, annotations } = diagram();
  const drawn = [...traces().filter((trace) => trace.x.length), ...borders];
  return draw("features", drawn, {
    annotations,
    xaxis: axisFor("x"),
    yaxis: axisFor("y"),
    hovermode: "closest",
    dragmode: isTouched && !byId("finger").checked ? false : "lasso",
    showlegend: true,
    margin: { t: 30, r: 10, l: 55, b: 45 },
    // What was hidden in one legend says nothing of the next.
    legend: { orientation: "h", y: -0.13, uirevision: JSON.stringify(drawn.map((trace) => trace.name)) },
    uirevision: `kept ${byId("finger").checked}`,
    selections: [],
    selectionrevision: lassoes,
  });
}

const visible = () =>
  byId("features").data.flatMap((trace) => (trace.visible === "legendonly" ? [] : trace.customdata));

/** Plotly's own selection would outlast ours, so it goes. */
function dropOutline(event) {
  if (!event?.lassoPoints && !event?.range) return;
  lassoes += 1;
  setTimeout(drawScatter);
}

function onKey(event) {
  if (!event.key.startsWith("Arrow")) return;
  event.preventDefault();
  const row = nextPoint(visible(), selection.rows.at(-1), event.key);
  if (row !== undefined) pick(row, event, "scatter");
}

export async function startScatter() {
  const plot = await drawScatter();
  plot.on("plotly_click", (event) => pick(event.points[0].customdata, event.event, "scatter"));
  plot.on("plotly_selected", dropOutline);
  const mark = () => drawMarks(new Set(visible()));
  plot.on("plotly_afterplot", mark);
  onLasso(visible, (rows, event) => select([...(event.shiftKey ? selection.rows : []), ...rows], "lasso"));
  byId("scatter").addEventListener("keydown", onKey);
  onControls(["x", "y", "colour", "all", "finger"], drawScatter);
  byId("by-finger").hidden = !isTouched;
  onAnnotations(
    () => (chosen("colour").name === "label" || labelledOutside().join() !== labelled.join()) && drawScatter(),
  );
  onSelection(mark);
  mark();
}
