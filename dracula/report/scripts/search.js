// The search field.
import { labelledSpectra, labelOfSpectrum } from "./annotations.js";
import { cellOf, clusterOf, countRows, data, everyRow } from "./data.js";
import { byId, count } from "./dom.js";
import { onSelection, select } from "./selection.js";

const squeezed = (text) =>
  text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_]/g, "")
    .replace(/[‐-―−]/g, "-");
/** What two spellings of one name share: SN 2011fe, sn2011FE, AT2011fe and 2011fe are one. */
const exactKey = (text) => squeezed(text).replace(/^(sn|at)-?(?=\d\d)/, "");
// A sign may be all that parts two stars' names, so punctuation is ignored only if nothing else matches.
const looseKey = (text) =>
  exactKey(text)
    .replace(/[^\p{L}\p{N}]/gu, "")
    .replace(/(?<=\p{L})0+(?=\d)/gu, "");

const names = everyRow.map((row) => cellOf("name", row));
const exactNames = names.map(exactKey);
const looseNames = names.map(looseKey);
const files = data.spectra.id.map(squeezed);

const rejected = data.rejected.map((one) => ({
  ...one,
  key: exactKey(one.name ?? ""),
  loose: looseKey(one.name ?? ""),
}));
const MOST_REASONS = 3;

/**
 * What the first way of reading the text finds: rows, the one spectrum if it names one, and the spectra that were
 * `refused`. A rejected object's own name comes before a part of another's.
 */
function find(text) {
  const [plain, exact, loose] = [squeezed(text), exactKey(text), looseKey(text)];
  const isShortName = (name) => /^\d\d\p{L}+$/u.test(loose) && name.replace(/^(19|20)/, "") === loose;
  const byName = (test) => ({
    rows: everyRow.filter((row) => test(exactNames[row], looseNames[row])),
    refused: rejected.filter((one) => test(one.key, one.loose)),
  });
  const ofSpectra = (spectra) => ({
    rows: spectra.map((one) => data.spectra.row[one]),
    spectrum: spectra.length === 1 ? spectra[0] : null,
  });
  const byFile = (test) => ({
    ...ofSpectra([...files.keys()].filter((spectrum) => test(files[spectrum]))),
    refused: rejected.filter(({ file }) => test(squeezed(file ?? ""))),
  });
  const rowsWhere = (test) => ({ rows: everyRow.filter(test) });
  const readings = [
    () => byName((name) => name === exact),
    () => byName((_, name) => loose && name === loose),
    () => byFile((file) => file === plain || file.endsWith(`/${plain}`) || file.endsWith(`(${plain})`)),
    () => rowsWhere((row) => [cellOf("label", row), clusterOf(row)].some((word) => squeezed(word) === plain)),
    () => ofSpectra(labelledSpectra().filter((spectrum) => squeezed(labelOfSpectrum(spectrum)) === plain)),
    () => byName((_, name) => isShortName(name)),
    () => byName((_, name) => loose && name.includes(loose)),
    () => byFile((file) => file.includes(plain)),
    () => rowsWhere((row) => squeezed(cellOf("user_note", row)).includes(plain)),
  ];
  for (const reading of readings) {
    const found = { refused: [], ...reading() };
    if (found.rows.length || found.refused.length) return found;
  }
  return { rows: [], refused: [] };
}

function whyRejected(refused) {
  const reasons = refused.slice(0, MOST_REASONS).map(({ file, reason }) => `${file}: ${reason}`);
  const more = refused.length > MOST_REASONS ? " The others are listed under Input." : "";
  return `Rejected: ${count(refused.length, "spectrum", "spectra")}. ${reasons.join(". ")}.${more}`;
}

function search() {
  const text = byId("search").value;
  byId("found").textContent = "";
  if (!squeezed(text)) return;
  const { rows, spectrum, refused } = find(text);
  const nothing = data.id.length < data.total ? "Not in this page's sample" : "Nothing matches";
  const others = refused.length
    ? `. Rejected, and listed under Input: ${count(refused.length, "more spectrum", "more spectra")}.`
    : "";
  if (rows.length) byId("found").textContent = countRows(new Set(rows).size) + others;
  else byId("found").textContent = refused.length ? whyRejected(refused) : nothing;
  select(rows, "search", spectrum);
}

export function startSearch() {
  byId("search").addEventListener("input", search);
  byId("search").addEventListener("keydown", (event) => event.key === "Enter" && search());
  onSelection((source) => {
    if (source !== "search") byId("found").textContent = "";
  });
}
