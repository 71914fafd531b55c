// The form that gives labels and notes to the selection, and saves them.
import {
  annotate,
  isAnnotated,
  linesToSave,
  onAnnotations,
  removeAnnotations,
  rewriteNote,
  standing,
  undo,
} from "./annotations.js";
import { saveCsv } from "./csv.js";
import { cellOf, columns, countRows, data } from "./data.js";
import { byId, count } from "./dom.js";
import { onSelection, selection } from "./selection.js";

const MOST_OFFERED = 100;
/** The row whose note is in the box, to be replaced; otherwise null. */
let rewritten = null;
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
  if (rewritten !== null) rewriteNote(rewritten, label, typed("note"));
  else if (label || typed("note")) annotate(selection.rows, label, typed("note"));
  else return byId("label").focus();
  // Text that stayed in a box would go to the next selection too.
  emptyBoxes();
}

function emptyBoxes() {
  byId("annotate").reset();
  rewritten = null;
}

function startRewriting() {
  [rewritten] = selection.rows;
  byId("note").value = cellOf("user_note", rewritten);
  byId("note").focus();
}

function advice() {
  const { isKept, unsaved, notInUse } = standing();
  const changes = count(unsaved, "change is", "changes are");
  if (unsaved && !isKept) return `${changes} not saved, and this browser will not keep them: save before you leave.`;
  if (unsaved) return `${changes} kept in this browser, but not yet saved to a file.`;
  const step = data.annotationsVersion
    ? "Put it in place of the file that ANNOTATIONS names"
    : 'Put it beside config.py, add ANNOTATIONS = "annotations.csv"';
  return notInUse ? `Saved as annotations.csv. ${step}, and run DRAC_ALL.` : "";
}

function showButtons() {
  byId("give").textContent = `Give to ${countRows(selection.rows.length)}`;
  byId("give").disabled = !selection.rows.length;
  byId("remove").disabled = !selection.rows.some(isAnnotated);
  byId("rewrite").hidden = selection.rows.length !== 1 || !cellOf("user_note", selection.rows[0]);
  byId("undo").disabled = !standing().canUndo;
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
  byId("rewrite").addEventListener("click", startRewriting);
  byId("undo").addEventListener("click", undo);
  onSelection(() => rewritten !== null && emptyBoxes());
  onSelection(showButtons);
  onAnnotations(showStanding);
  showStanding();
}
