// The spectrum pane: one spectrum with its reconstruction, or the mean of many.
import { compositeOf, curveOf, meanOf, rowLayer, withGaps } from "./curves.js";
import { countRows, data, nameOf } from "./data.js";
import { byId, shortened } from "./dom.js";
import { placeOfOutlier } from "./outliers.js";
import { axis, draw, escaped, lineAxis, onLineAxis, padded, quantiles } from "./plotting.js";
import { onSelection, selection } from "./selection.js";

let zoom = {};
let current = null;
let pinned = null;

const line = (curve, name, color, width, more = {}) => ({
  x: data.curves.x,
  y: withGaps(curve),
  name: escaped(name),
  mode: "lines",
  line: { color, width },
  ...more,
});

function ofOne(spectrum) {
  const [observed, flux, model] = ["observed", "flux", "model"].map((layer) => curveOf(layer, spectrum));
  const phase = data.spectra.phase[spectrum];
  const name = shortened(nameOf(selection.row), 24) + (phase === null ? "" : `, ${phase.toFixed(1)} d`);
  const traces = [
    observed && line(observed, "Observed, binned", "#9a9a9a", 1),
    line(flux, data.curves.fluxName, "black", observed ? 1.6 : 1),
    model?.some(Number.isFinite) && line(model, "Reconstruction", "#d55e00", 1.5),
  ];
  return { traces: traces.filter(Boolean), curve: flux, name, caption: "" };
}

function ofMany(rows) {
  // As in the clusters' means, a row that was set aside would swamp the others.
  const usual = rows.some((row) => !data.aside[row]) ? rows.filter((row) => !data.aside[row]) : rows;
  const { mean, spread, cluster } = compositeOf(rows) ?? meanOf(usual);
  const edge = (sign, more) => {
    const curve = mean.map((value, column) => value + sign * spread[column]);
    return line(curve, "±1σ", "transparent", 0, { hoverinfo: "skip", legendgroup: "spread", ...more });
  };
  const name = cluster ? `Composite of ${cluster.toLowerCase()}` : `Mean of ${countRows(usual.length)}`;
  const caption = [
    cluster && "The composite weighs each spectrum by its errors, as in tables/composites.csv.",
    data.ofObjects ? `The mean is of ${data.curves.typicalName}.` : data.countsObjects && "Each object counts once.",
    usual.length < rows.length &&
      `Set aside as extreme, and not in the mean: ${countRows(rows.length - usual.length)}.`,
  ];
  const band = [edge(-1, { showlegend: false }), edge(1, { fill: "tonexty", fillcolor: "rgba(0, 0, 0, 0.14)" })];
  return {
    traces: [...band, line(mean, name, "black", 1.6)],
    curve: mean,
    name,
    caption: caption.filter(Boolean).join(" "),
  };
}

/** The flux in the window is shown whole. A few wild values of the other curves may run off. */
function fluxRange(traces, [left, right]) {
  const inWindow = (y) => y.filter((_, column) => data.curves.x[column] >= left && data.curves.x[column] <= right);
  const ends = traces.flatMap(({ y, line }) =>
    quantiles(inWindow(y), line.color === "black" ? [0, 1] : [0.005, 0.995]),
  );
  const known = ends.filter(Number.isFinite);
  return known.length ? padded([Math.min(...known), Math.max(...known)]) : [0, 1];
}

function band() {
  const place = placeOfOutlier(selection.row);
  if (place === null) return [];
  const half = 0.012 * (data.curves.x.at(-1) - data.curves.x[0]);
  const look = { fillcolor: "rgba(213, 94, 0, 0.18)", line: { width: 0 }, layer: "below" };
  return [{ type: "rect", x0: place - half, x1: place + half, yref: "paper", y0: 0, y1: 1, ...look }];
}

function drawSpectrum() {
  const traces = [...(current?.traces ?? [])];
  if (pinned) traces.push(line(pinned.curve, `Pinned: ${pinned.name}`, "#0072b2", 1.3));
  const range = zoom.x ?? [data.curves.x[0], data.curves.x.at(-1)];
  byId("caption").textContent = `${current?.caption ?? ""} ${data.curves.note}`;
  byId("pin").disabled = !current;
  byId("unpin").hidden = !pinned;
  byId("whole").hidden = !(zoom.x || zoom.y);
  const layout = {
    xaxis: axis(data.curves.xLabel, { range: [...range], showgrid: false, ticks: "inside" }),
    xaxis2: lineAxis([...range]),
    yaxis: axis(data.curves.yLabel, {
      range: [...(zoom.y ?? fluxRange(traces, range))],
      tickformat: ".4~g",
      showgrid: false,
      ticks: "inside",
    }),
    shapes: band(),
    margin: { t: 60, r: 20, l: 55, b: 75 },
    showlegend: true,
    legend: { orientation: "h", y: -0.2, traceorder: "normal" },
  };
  const options = { doubleClick: "autosize", modeBarButtons: [["toImage", "zoom2d", "pan2d", "autoScale2d"]] };
  return draw("spectrum", [...traces, onLineAxis()], layout, options);
}

/** The zoom is kept here, since the range that Plotly would go back to differs with each spectrum. */
function onZoom(change) {
  const before = JSON.stringify(zoom);
  for (const side of ["x", "y"]) {
    const changed = Object.keys(change).filter((key) => key.startsWith(`${side}axis`));
    if (changed.some((key) => key.endsWith("autorange"))) zoom[side] = undefined;
    else if (changed.some((key) => key.includes(".range")))
      zoom[side] = [...byId("spectrum").layout[`${side}axis`].range];
  }
  if (JSON.stringify(zoom) !== before || change["xaxis.autorange"]) drawSpectrum();
}

function showSelection() {
  const hasMean = selection.rows.length > 0 && rowLayer();
  current = selection.spectrum === null ? (hasMean ? ofMany(selection.rows) : null) : ofOne(selection.spectrum);
  return drawSpectrum();
}

export async function startSpectrum() {
  if (!data.curves) {
    for (const id of ["spectrum", "pin"]) byId(id).hidden = true;
    byId("caption").textContent = "There are no spectra to draw; SPECTRAL_DATA_EXTERNAL gives them.";
    return;
  }
  (await showSelection()).on("plotly_relayout", onZoom);
  onSelection(showSelection);
  const actions = { pin: () => (pinned = current), unpin: () => (pinned = null), whole: () => (zoom = {}) };
  for (const [id, action] of Object.entries(actions)) {
    byId(id).addEventListener("click", () => {
      action();
      drawSpectrum();
      if (byId(id).hidden) byId("pin").focus();
    });
  }
}
