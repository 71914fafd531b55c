// One typed spectrum under its matches, with a rest-frame axis, and line lists at any redshift.
import { curveOf, withGaps } from "./curves.js";
import { data } from "./data.js";
import { byId, setChips } from "./dom.js";
import { axis, draw, escaped, padded, quantiles } from "./plotting.js";

const LIGHT_SPEED = 299_792.458;
const COLOURS = ["#d55e00", "#aa4499", "#0072b2", "#e69f00", "#56b4e9", "#882255", "#999933"];
/** The curves of a spectrum that come before its models: the data, the host's stars, and its lines. */
const BEFORE_MODELS = 3;
/** In pixels, of a line's upright name. */
const NAME_WIDTH = 14;

let shown;
let models = new Set();
let lists = new Set();
let zoom = null;
let isListening = false;

const redshift = () => Math.max(+byId("redshift").value || 0, -0.5);
const less = (curve, ...others) => curve.map((value, at) => others.reduce((left, other) => left - other[at], value));
const trace = (curve, color, width) => ({
  x: data.curves.x,
  y: withGaps(curve),
  mode: "lines",
  line: { color, width },
});
const upright = (x, line) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line });

/** Where the lines of the chosen lists lie, within a range of observed wavelengths. */
function listedLines([left, right]) {
  const beta = byId("velocity").value / LIGHT_SPEED;
  const chosen = data.lineLists.filter(({ name }) => lists.has(name));
  const every = chosen.flatMap(({ lines, atRest }) =>
    Object.entries(lines).map(([name, rest]) => ({
      name,
      place: rest * (1 + redshift()) * (atRest ? 1 : Math.sqrt((1 - beta) / (1 + beta))),
    })),
  );
  return every.filter(({ place }) => place > left && place < right).sort((a, b) => a.place - b.place);
}

/** Each name stands left of its line, unless the one before is in the way. */
function namesOf(lines, [left, right]) {
  const gap = (NAME_WIDTH * (right - left)) / byId("spectrum").clientWidth;
  let last = left;
  return lines.map(({ name, place }) => {
    last = Math.max(place - gap / 2, last + gap);
    const look = { textangle: -90, showarrow: false, yanchor: "top", font: { size: 10, color: "#555" } };
    return { text: escaped(name), x: last, yref: "paper", y: 1, ...look };
  });
}

function drawEvidence() {
  const curve = (number) => curveOf("flux", shown.firstCurve + number);
  const [flux, stars, lines] = [0, 1, 2].map(curve);
  const isRemoved = byId("no-host").checked;
  const covered = data.curves.x.filter((_, at) => Number.isFinite(flux[at]));
  const range = zoom ?? [covered[0], covered.at(-1)];
  const traces = [{ ...trace(isRemoved ? less(flux, stars, lines) : flux, "black", 1), name: "Data" }];
  if (!isRemoved && stars.some((value) => value > 1e-3)) traces.push({ ...trace(stars, "#009e73", 1), name: "Host" });
  for (const number of models) {
    const model = isRemoved ? less(curve(BEFORE_MODELS + number), stars) : curve(BEFORE_MODELS + number);
    traces.push({ ...trace(model, COLOURS[number % COLOURS.length], 1.4), name: escaped(shown.models[number]) });
  }
  // The host's narrow lines may run off the top, so that they do not flatten the supernova.
  const own = withGaps(isRemoved ? less(flux, stars, lines) : less(flux, lines));
  const inView = own.filter((_, at) => data.curves.x[at] >= range[0] && data.curves.x[at] <= range[1]);
  const [low = 0, high = 1] = quantiles(inView, [0.005, 0.998]);
  const marked = listedLines(range);
  const band = { type: "rect", yref: "paper", y0: 0, y1: 1, fillcolor: "#e9e9e9", line: { width: 0 }, layer: "below" };
  const look = { showgrid: false, ticks: "inside" };
  const restRange = range.map((end) => end / (1 + redshift()));
  const layout = {
    xaxis: axis(shown.atRest ? "Wavelength as given (Å)" : "Observed wavelength (Å)", { range: [...range], ...look }),
    xaxis2: axis("Rest wavelength (Å)", {
      overlaying: "x",
      side: "top",
      tickmode: "auto",
      range: restRange,
      fixedrange: true,
      ...look,
    }),
    yaxis: axis("Relative flux", { range: padded([Math.min(low, 0), 1.25 * high], 0.02), fixedrange: true, ...look }),
    shapes: [
      ...(shown.atRest ? [] : data.telluric).map(([x0, x1]) => ({ ...band, x0, x1 })),
      ...marked.map(({ place }) => upright(place, { color: "#777", width: 1, dash: "dot" })),
      ...shown.measured.flat().map((place) => upright(place, { color: "#0072b2", width: 1 })),
    ],
    annotations: namesOf(marked, range),
    margin: { t: 50, r: 15, l: 55, b: 80 },
    legend: { orientation: "h", y: -0.16, itemclick: false, itemdoubleclick: false },
    showlegend: true,
  };
  byId("velocity-shown").value = `${(+byId("velocity").value).toLocaleString("en")} km/s`;
  setChips(
    "models",
    chipsOf(shown.models, models, (_, number) => number),
  );
  setChips(
    "line-lists",
    chipsOf(
      data.lineLists.map(({ name }) => name),
      lists,
      (name) => name,
    ),
  );
  const options = { doubleClick: "autosize", modeBarButtons: [["toImage", "zoom2d", "pan2d", "autoScale2d"]] };
  return draw("spectrum", [...traces, { x: [], y: [], xaxis: "x2", showlegend: false }], layout, options);
}

/** Buttons that put a key into a set, or take it out. */
function chipsOf(names, chosen, keyOf) {
  return names.map((text, number) => {
    const key = keyOf(text, number);
    const onclick = () => {
      if (!chosen.delete(key)) chosen.add(key);
      drawEvidence();
    };
    return { text, title: "", isPressed: chosen.has(key), onclick };
  });
}

function onZoom(change) {
  if (!Object.keys(change).some((key) => key.startsWith("xaxis."))) return;
  zoom = change["xaxis.autorange"] ? null : [...byId("spectrum").layout.xaxis.range];
  drawEvidence();
}

function backToTheFit() {
  const reach = shown.redshift > 0.5 ? 0.5 : 0.1;
  Object.assign(byId("redshift-slider"), {
    min: Math.max(shown.redshift - reach, -0.01).toFixed(4),
    max: (shown.redshift + reach).toFixed(4),
  });
  for (const id of ["redshift", "redshift-slider"]) byId(id).value = shown.redshift.toFixed(4);
  byId("velocity").value = shown.velocity;
  return drawEvidence();
}

export async function showEvidence(evidence) {
  [shown, models, lists, zoom] = [evidence, new Set(evidence.models.length ? [0] : []), new Set(evidence.lists), null];
  byId("no-host").disabled = !evidence.hasHost;
  const plot = await backToTheFit();
  if (!isListening) plot.on("plotly_relayout", onZoom);
  isListening = true;
}

export function startEvidence() {
  for (const [from, to] of [
    ["redshift-slider", "redshift"],
    ["redshift", "redshift-slider"],
  ]) {
    byId(from).addEventListener("input", () => {
      byId(to).value = byId(from).value;
      drawEvidence();
    });
  }
  for (const id of ["velocity", "no-host"]) byId(id).addEventListener("input", drawEvidence);
  byId("reset").addEventListener("click", backToTheFit);
}
