// What is selected, in words; and its neighbours.
import { labelOfSpectrum, onAnnotations } from "./annotations.js";
import { saveCsv } from "./csv.js";
import { cellOf, clusterOf, columns, countRows, data, grouped, nameOf, written } from "./data.js";
import { byId, count, element, setChips, shortened } from "./dom.js";
import { whyStrange } from "./outliers.js";
import { reveal } from "./pane.js";
import { onSelection, select, selection } from "./selection.js";

const ANSWERS = [...columns.keys()].filter((name) => /^predicted(?!.*_error$)/.test(name));
const FACTS = [
  "label",
  ...ANSWERS,
  ...(data.ofObjects ? [] : ["snr"]),
  "redshift",
  "confidence",
  "outlier_score",
  "flag",
];
const MOST_NAMED = 8;

const withError = (name, row) =>
  [name, `${name}_error`]
    .map((one) => written(one, row))
    .filter(Boolean)
    .join(" ± ");

function aboutOne(row, spectrum) {
  const phase = data.spectra.phase[spectrum];
  const facts = [
    clusterOf(row).toLowerCase(),
    phase === null ? "" : `phase ${phase.toFixed(1)} d`,
    ...FACTS.map((name) => written(name, row) && `${columns.get(name).title} ${withError(name, row)}`),
  ];
  const others = selection.rows.length > 1 ? ` (${countRows(selection.rows.length)} selected)` : "";
  const file = data.spectra.id[spectrum] === nameOf(row) ? "" : `${data.spectra.id[spectrum]}: `;
  return [
    element("h3", {}, nameOf(row) + others),
    element("p", {}, file + facts.filter(Boolean).join(", ")),
    labelOfSpectrum(spectrum) && element("p", {}, `You labelled this one spectrum ${labelOfSpectrum(spectrum)}.`),
    cellOf("user_note", row) && element("p", {}, `Note: ${cellOf("user_note", row)}`),
    whyStrange(row) && element("p", { className: "why" }, whyStrange(row)),
  ];
}

/** The most common values among some rows, with their counts. */
function tally(rows, keyOf) {
  const groups = [...grouped(rows, keyOf)].filter(([value]) => value).sort((a, b) => b[1].length - a[1].length);
  const named = groups
    .slice(0, MOST_NAMED)
    .map(([value, members]) => `${value} (${members.length.toLocaleString("en")})`);
  return named.join(", ") + (groups.length > MOST_NAMED ? ` and ${groups.length - MOST_NAMED} more` : "");
}

function aboutMany(rows) {
  if (!rows.length) return [element("h3", {}, "Nothing is selected")];
  const objects = new Set(rows.map((row) => data.object[row])).size;
  const labels = tally(rows, (row) => cellOf("label", row));
  const isNamed = !data.ofObjects && columns.has("name");
  return [
    element("h3", {}, `${countRows(rows.length)}${isNamed ? ` of ${count(objects, "object")}` : ""} selected`),
    element("p", {}, tally(rows, clusterOf)),
    labels && element("p", {}, `Labels: ${labels}`),
  ];
}

function describe() {
  const { rows, row, spectrum } = selection;
  byId("selected").replaceChildren(...(row === null ? aboutMany(rows) : aboutOne(row, spectrum)).filter(Boolean));
  byId("csv").disabled = !rows.length;
  const neighbours = (row !== null && data.neighbours[row]) || [];
  byId("nearby").hidden = !neighbours.length;
  const chips = neighbours.map((other) => {
    const facts = [cellOf("label", other), written("phase", other) && `${written("phase", other)} d`];
    const text = [shortened(nameOf(other), 32), ...facts].filter(Boolean).join(" · ");
    return { text, title: data.id[other], onclick: () => select([other], "neighbours") };
  });
  setChips("neighbours", chips);
}

function saveSelection() {
  const names = [...columns.keys()].filter(
    (name) => name !== "user_note" || selection.rows.some((row) => cellOf(name, row)),
  );
  const lines = [...selection.rows]
    .sort((a, b) => a - b)
    .map((row) => [...(data.ofObjects ? [] : [data.id[row]]), ...names.map((name) => cellOf(name, row))]);
  saveCsv("selection.csv", [[...(data.ofObjects ? [] : ["spectrum_id"]), ...names], ...lines]);
}

export function startDetails() {
  onSelection(describe);
  onSelection(reveal);
  onAnnotations(describe);
  byId("csv").addEventListener("click", saveSelection);
}
