// What every plot shares.
import { data } from "./data.js";
import { byId } from "./dom.js";

// Plotly's button for sharing would upload the user's data.
const OPTIONS = {
  responsive: true,
  displaylogo: false,
  showSendToCloud: false,
  showTips: false,
  plotlyServerURL: "",
  modeBarButtonsToRemove: ["sendChartToCloud", "sendDataToCloud", "editInChartStudio"],
};

/** Plotly reads tags in text, so users' text is escaped for it. */
export const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const axis = (title, more = {}) => ({ title: { text: escaped(title), standoff: 6 }, zeroline: false, ...more });

/** On a screen that is touched, a swipe over a plot must scroll the page. */
export const isTouched = matchMedia("(pointer: coarse)").matches;

export function draw(id, traces, layout, options = {}) {
  const usual = { font: { size: 12 }, ...(isTouched && { dragmode: false }) };
  return Plotly.react(byId(id), traces, { ...usual, ...layout }, { ...OPTIONS, ...options });
}

/** A range with a margin on each side. */
export function padded([low, high], share = 0.05) {
  const margin = share * (high - low) || Math.abs(high) * share || 1;
  return [low - margin, high + margin];
}

/** The values at some shares of the way from the lowest to the highest. Null is left out. */
export function quantiles(values, shares) {
  const sorted = Float64Array.from(values.filter((value) => value !== null)).sort();
  return shares.map((share) => sorted[Math.round(share * (sorted.length - 1))]);
}

/** The preset's lines: a second axis, whose ticks name them and whose grid marks them. */
export function lineAxis(range) {
  const lines = Object.entries(data.curves.lines);
  const ticks = { tickvals: lines.map(([, place]) => place), ticktext: lines.map(([name]) => escaped(name)) };
  const look = { side: "top", tickfont: { size: 10 }, tickangle: -60, gridcolor: "#d4d4d4", zeroline: false };
  return { overlaying: "x", matches: "x", range, ...ticks, ...look };
}

/** Plotly draws an axis only if a trace is on it. */
export const onLineAxis = () => ({ x: [], y: [], xaxis: "x2", showlegend: false });
