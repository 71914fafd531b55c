// The search field.
import { cellOf, clusterOf, countRows, data, everyRow } from "./data.js";
import { byId } from "./dom.js";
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

/** The rows that the first way of reading the text finds, and the one spectrum if it names one. */
function find(text) {
  const [plain, exact, loose] = [squeezed(text), exactKey(text), looseKey(text)];
  const rowsWhere = (test) => ({ rows: everyRow.filter(test) });
  const spectraWhere = (test) => {
    const spectra = [...files.keys()].filter((spectrum) => test(files[spectrum]));
    return { rows: spectra.map((one) => data.spectra.row[one]), spectrum: spectra.length === 1 ? spectra[0] : null };
  };
  const readings = [
    () => rowsWhere((row) => exactNames[row] === exact),
    () => rowsWhere((row) => loose && looseNames[row] === loose),
    () => spectraWhere((file) => file === plain || file.endsWith(`/${plain}`) || file.endsWith(`(${plain})`)),
    () => rowsWhere((row) => [cellOf("label", row), clusterOf(row)].some((word) => squeezed(word) === plain)),
    () => rowsWhere((row) => /^\d\d\p{L}+$/u.test(loose) && looseNames[row].replace(/^(19|20)/, "") === loose),
    () => rowsWhere((row) => loose && looseNames[row].includes(loose)),
    () => spectraWhere((file) => file.includes(plain)),
    () => rowsWhere((row) => squeezed(cellOf("user_note", row)).includes(plain)),
  ];
  for (const reading of readings) {
    const found = reading();
    if (found.rows.length) return found;
  }
  return { rows: [] };
}

function search() {
  const text = byId("search").value;
  byId("found").textContent = "";
  if (!squeezed(text)) return;
  const { rows, spectrum } = find(text);
  const nothing = data.id.length < data.total ? "Not in this page's sample" : "Nothing matches";
  byId("found").textContent = rows.length ? countRows(new Set(rows).size) : nothing;
  select(rows, "search", spectrum);
}

export function startSearch() {
  byId("search").addEventListener("input", search);
  byId("search").addEventListener("keydown", (event) => event.key === "Enter" && search());
  onSelection((source) => {
    if (source !== "search") byId("found").textContent = "";
  });
}
