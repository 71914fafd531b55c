// The form that gives labels and notes to the selection, and saves them.
import { annotate, isAnnotated, linesToSave, onAnnotations, removeAnnotations, standing } from "./annotations.js";
import { saveCsv } from "./csv.js";
import { columns, countRows, data } from "./data.js";
import { byId, count } from "./dom.js";
import { onSelection, selection } from "./selection.js";

const MOST_OFFERED = 100;
const knownLabels = () => [...new Set(columns.get("label").cells)].filter(Boolean);
const typed = (id) =>
  byId(id)
    .value.replace(/\p{Cc}/gu, " ")
    .trim();

/** As `label_key` in data/rows.py: case means nothing, but that dC is a red dwarf and DC a white one. */
const labelKey = (label) => label.toLowerCase() + (/^d[A-Z]/.test(label) ? "*" : "");

function give(event) {
  event.preventDefault();
  const label = knownLabels().find((known) => labelKey(known) === labelKey(typed("label"))) ?? typed("label");
  if (!label && !typed("note")) return byId("label").focus();
  annotate(selection.rows, label, typed("note"));
  byId("note").value = "";
}

function advice() {
  const { isKept, unsaved, notInUse } = standing();
  const changes = count(unsaved, "change is", "changes are");
  if (unsaved && !isKept) return `${changes} not saved, and this browser will not keep them: save before you leave.`;
  if (unsaved) return `${changes} kept in this browser, but not yet saved to a file.`;
  const step = data.annotations.length
    ? "Put it in place of the file that ANNOTATIONS names"
    : 'Put it beside config.py, add ANNOTATIONS = "annotations.csv"';
  return notInUse ? `Saved as annotations.csv. ${step}, and run DRAC_ALL.` : "";
}

function showButtons() {
  byId("give").textContent = `Give to ${countRows(selection.rows.length)}`;
  byId("give").disabled = !selection.rows.length;
  byId("remove").disabled = !selection.rows.some(isAnnotated);
}

function showStanding() {
  byId("labels").replaceChildren(
    ...knownLabels()
      .slice(0, MOST_OFFERED)
      .map((label) => new Option("", label)),
  );
  byId("save").disabled = !standing().total;
  byId("saved").textContent = advice();
  showButtons();
}

export function startLabelling() {
  byId("annotate").addEventListener("submit", give);
  byId("remove").addEventListener("click", () => removeAnnotations(selection.rows));
  byId("save").addEventListener("click", () => saveCsv("annotations.csv", linesToSave()));
  addEventListener("beforeunload", (event) => !standing().isKept && standing().unsaved && event.preventDefault());
  onSelection(showButtons);
  onAnnotations(showStanding);
  showStanding();
}
