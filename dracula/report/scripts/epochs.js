// All the spectra of the selected object, the earliest on top.
import { labelOfSpectrum } from "./annotations.js";
import { curveOf, withGaps } from "./curves.js";
import { data, epochsOf, nameOf } from "./data.js";
import { byId, setChips } from "./dom.js";
import { axis, draw, lineAxis, onLineAxis, quantiles } from "./plotting.js";
import { onSelection, pickSpectrum, selection } from "./selection.js";

const MOST_DRAWN = 100;
let isListening = false;
let turns = 0;

function dateOf(spectrum, place) {
  const [phase, mjd] = [data.spectra.phase[spectrum], data.spectra.mjd[spectrum]];
  if (phase !== null) return `${phase > 0 ? "+" : ""}${phase.toFixed(1)} d`;
  return mjd === null ? `No. ${place + 1}` : `MJD ${mjd.toFixed(1)}`;
}

/** One trace for many curves is many times quicker than one for each. `scales` are by spectrum. */
function stacked(layer, spectra, scales, color, width) {
  const trace = { x: [], y: [], customdata: [], mode: "lines", hoverinfo: "none", line: { color, width } };
  for (const spectrum of spectra) {
    const { middle, span, place } = scales.get(spectrum);
    const curve = curveOf(layer, spectrum).map((value) => Math.min((1.6 * (value - middle)) / span, 3) - place);
    trace.x.push(...data.curves.x, null);
    trace.y.push(...withGaps(curve), null);
    trace.customdata.push(...Array(curve.length + 1).fill(spectrum));
  }
  return trace;
}

async function drawEpochs(epochs) {
  const scales = new Map(
    epochs.map((spectrum, place) => {
      const [low, middle, high] = quantiles(withGaps(curveOf("flux", spectrum)), [0.01, 0.5, 0.99]);
      return [spectrum, { middle, span: high - low || 1, place }];
    }),
  );
  const traces = [
    stacked("flux", epochs, scales, "#555555", 1),
    ...(data.ofObjects && data.curves.layers.model ? [stacked("model", epochs, scales, "#d55e00", 1)] : []),
    stacked("flux", scales.has(selection.spectrum) ? [selection.spectrum] : [], scales, "#0072b2", 2),
  ];
  const range = [data.curves.x[0], data.curves.x.at(-1)];
  const ticks = { tickvals: epochs.map((_, place) => -place), ticktext: epochs.map(dateOf), tickfont: { size: 10 } };
  const height = 110 + Math.min(45 * epochs.length, Math.max(500, 14 * epochs.length));
  byId("epochs").style.height = `${height}px`;
  const layout = {
    height,
    xaxis: axis(data.curves.xLabel, { range, showgrid: false, ticks: "inside" }),
    xaxis2: lineAxis(range),
    yaxis: { ...ticks, range: [-epochs.length, 1.5], showgrid: false, zeroline: false, side: "right" },
    margin: { t: 60, r: 75, l: 10, b: 45 },
    showlegend: false,
    hovermode: "closest",
  };
  const plot = await draw("epochs", [...traces, onLineAxis()], layout, { displayModeBar: false });
  if (!isListening) plot.on("plotly_click", (event) => pickSpectrum(event.points[0].customdata, "epochs"));
  isListening = true;
}

function show() {
  turns += 1;
  const epochs = selection.row === null ? [] : epochsOf(selection.row);
  byId("history").hidden = byId("dates").hidden = epochs.length < 2;
  if (epochs.length < 2) return;
  const isSample = data.id.length < data.total;
  const some = epochs.length > MOST_DRAWN ? `; the first ${MOST_DRAWN} are drawn` : "";
  const title = `${isSample ? "This sample's" : "All"} ${epochs.length} spectra of ${nameOf(selection.row)}${some}`;
  byId("history-title").textContent = title;
  setChips(
    "dates",
    epochs.map((spectrum, place) => ({
      text: [dateOf(spectrum, place), labelOfSpectrum(spectrum)].filter(Boolean).join(" · "),
      title: data.spectra.id[spectrum],
      isPressed: spectrum === selection.spectrum,
      onclick: () => pickSpectrum(spectrum, "epochs"),
    })),
  );
  // The slowest part waits until the rest of the answer is on the screen, and a newer selection takes its turn.
  const turn = turns;
  const drawIfLatest = () => turn === turns && drawEpochs(epochs.slice(0, MOST_DRAWN));
  if (data.curves) requestAnimationFrame(() => setTimeout(drawIfLatest));
}

export const startEpochs = () => onSelection(show);
