// How a column becomes colours: a few groups, or a scale.
import { columns, data, everyRow, grouped } from "./data.js";
import { escaped, quantiles } from "./plotting.js";

const MOST_GROUPS = 20;
const MOST_VALUES_OF_A_TEXT = 60;
const SYMBOLS = ["circle", "diamond"];

/** The columns that can be a colour. */
export const colourings = () =>
  [...columns.values()].filter(
    ({ name, values, cells }) =>
      values || name === "label" || (name !== "user_note" && new Set(cells).size <= MOST_VALUES_OF_A_TEXT),
  );

/** Groups of all the rows, to be drawn in this order. The `favoured` values get a colour however rare they are. */
export function groupsOf(column, favoured) {
  if (column.name === "cluster" && data.clusters) {
    const members = grouped(everyRow, (row) => data.clusters.ofRow[row]);
    return data.clusters.groups.map((group, number) => ({ ...group, rows: members.get(number) }));
  }
  const members = grouped(everyRow, (row) => column.cells[row]);
  const size = (value) => members.get(value).reduce((total, row) => total + data.masked[row] + 1e-6, 0);
  const values = [...members.keys()].filter(Boolean).sort((a, b) => size(b) - size(a));
  const kept = [...new Set([...values.filter((value) => favoured.has(value)), ...values])].slice(0, MOST_GROUPS);
  const named = values.filter((value) => kept.includes(value));
  const { labels, unknown } = data.palette;
  const groups = named.map((name, number) => ({
    name,
    rows: members.get(name),
    colour: labels[number % labels.length],
    symbol: SYMBOLS[Math.floor(number / labels.length)],
  }));
  const rest = everyRow.filter((row) => !named.includes(column.cells[row]));
  return [{ name: values.length > named.length ? "Other or none" : "None", rows: rest, colour: unknown }, ...groups];
}

/** A way to spread the values over the colours, with ticks. No value is cut off, so the bar's ends are the true ones. */
function stretchFor(column, values) {
  const [lowest, low, middle, high, highest] = quantiles(values, [0, 0.1, 0.5, 0.9, 1]);
  if (column.name === "outlier_score") {
    // The scores are even from 0 to 100, and what matters lies in the last few.
    return { forward: (score) => -Math.log10(100.02 - score), ticks: [0, 80, 95, 98, 99.5, 99.9, highest] };
  }
  if (!(high > low && highest - lowest > 4 * (high - low))) return { forward: (value) => value };
  const width = (high - low) / 2;
  const forward = (value) => Math.asinh((value - middle) / width);
  const between = [0.2, 0.4, 0.6, 0.8].map((share) => forward(lowest) + share * (forward(highest) - forward(lowest)));
  const digits = 2 + Math.max(0, Math.ceil(Math.log10(Math.abs(middle) / width + 1e-9)));
  const ticks = between.map((place) => +(middle + width * Math.sinh(place)).toPrecision(Math.min(digits, 15)));
  return { forward, ticks: [lowest, ...ticks, highest], digits };
}

/** Plotly's marker for some rows that all have a value. */
export function scaleOf(column, rows) {
  const values = rows.map((row) => column.values[row]);
  const { forward, ticks, digits = 4 } = stretchFor(column, values);
  const colorbar = { title: { text: escaped(column.title.slice(0, 40)), side: "right" }, thickness: 12 };
  if (ticks) {
    colorbar.tickvals = ticks.map(forward);
    colorbar.ticktext = ticks.map((tick) => String(+tick.toPrecision(Math.min(digits + 1, 15))));
  }
  return { color: values.map(forward), colorscale: "Viridis", colorbar };
}
