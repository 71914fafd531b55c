// What report/explorer.py wrote. A row is a spectrum or, with Evolution, an object; a column has a cell for each.
import { byId, count } from "./dom.js";

export const data = JSON.parse(byId("data").textContent);
export const everyRow = data.id.map((_, row) => row);
export const countRows = (number) => (data.ofObjects ? count(number, "object") : count(number, "spectrum", "spectra"));

const TITLES = {
  user_note: "note",
  snr: "S/N",
  type_probability: "probability of type",
  n_spectra: "spectra",
  ...data.titles,
};

function asColumn({ name, cells, isNumber = false, decimals = 0 }) {
  const values = isNumber ? cells.map((cell) => (cell !== "" && Number.isFinite(+cell) ? +cell : null)) : null;
  return {
    name,
    cells,
    values,
    decimals,
    title: Object.hasOwn(TITLES, name) ? TITLES[name] : name.replaceAll("_", " "),
  };
}

export const columns = new Map(data.columns.map((column) => [column.name, asColumn(column)]));
if (!columns.has("user_note")) columns.set("user_note", asColumn({ name: "user_note", cells: data.id.map(() => "") }));

export const cellOf = (name, row) => columns.get(name)?.cells[row] ?? "";
export const numberOf = (name, row) => columns.get(name)?.values?.[row] ?? null;
export const nameOf = (row) => cellOf("name", row) || data.id[row];
export const clusterOf = (row) => data.clusters?.groups[data.clusters.ofRow[row]].name ?? "";

/** A cell for the eye: the numbers of one column have the same decimals. */
export function written(name, row) {
  const [column, value] = [columns.get(name), numberOf(name, row)];
  if (name === "cluster" && data.clusters) return clusterOf(row).replace("Cluster ", "").toLowerCase();
  if (value === null || !/[.e]/.test(column.cells[row])) return cellOf(name, row);
  return column.decimals === null || Math.abs(value) > 1e12
    ? value.toExponential(2)
    : value.toFixed(column.decimals).replace(/^-(?=[0.]*$)/, "");
}

/** The items that share each key, in order of appearance. */
export function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const everySpectrum = data.spectra.row.map((_, spectrum) => spectrum);
const time = (spectrum) => [data.spectra.phase[spectrum], data.spectra.mjd[spectrum]].map((day) => day ?? 1e9);
everySpectrum.sort((a, b) => time(a)[0] - time(b)[0] || time(a)[1] - time(b)[1]);
const spectraByRow = grouped(everySpectrum, (spectrum) => data.spectra.row[spectrum]);
const spectraByObject = grouped(everySpectrum, (spectrum) => data.object[data.spectra.row[spectrum]]);

export const spectraOf = (row) => spectraByRow.get(row) ?? [];
/** All the spectra of a row's object, the earliest first. */
export const epochsOf = (row) => spectraByObject.get(data.object[row]) ?? [];
