// The user's labels and notes: those of the ANNOTATIONS file, and over them the edits that the browser keeps.
import { cellOf, columns, data, everyRow, nameOf } from "./data.js";

const KEY = `dracula annotations ${location.pathname} ${data.store}`;
const BLANK = { label: "", note: "" };
const [labels, notes] = ["label", "user_note"].map((name) => columns.get(name).cells);
const asWritten = { labels: [...labels], notes: [...notes] };
const listeners = [];

const subjectOf = (row) => (data.ofObjects ? `object:${data.object[row]}` : `spectrum:${data.id[row]}`);
const subjectOfLine = (line) => (line.spectrum_id ? `spectrum:${line.spectrum_id}` : `object:${line.object}`);
const inFile = new Map(data.annotations.map((line) => [subjectOfLine(line), line]));
// With no ANNOTATIONS the labels are the catalogue's. With them, those are in a column of their own, if it had any.
const originalLabel = (row) => (data.annotations.length ? cellOf("original_label", row) : asWritten.labels[row]);

/** By subject: a line for the file, whether it `clears` what the file says, and whether it `isSaved`, and `savedUnder` which version of the file. */
let edits = new Map();
let isKept = true;
/** For each change since the page was opened, the edits that it replaced. */
const history = [];

export const onAnnotations = (listener) => listeners.push(listener);
export const ownLabels = () => new Set([...data.annotations, ...edits.values()].map((line) => line.label));
export const standing = () => ({
  isKept,
  canUndo: history.length > 0,
  total: new Set([...inFile.keys(), ...edits.keys()]).size,
  unsaved: [...edits.values()].filter((edit) => !edit.isSaved).length,
  notInUse: edits.size,
});

/** A saved edit is dropped for good once the file is written anew: the file then has it, or the user took it out. */
function load() {
  if (!isKept) return;
  try {
    const stored = JSON.parse(localStorage.getItem(KEY)) ?? [];
    edits = new Map(stored.filter(([, edit]) => !edit.isSaved || (edit.savedUnder ?? "") === data.annotationsVersion));
    if (edits.size < stored.length) localStorage.setItem(KEY, JSON.stringify([...edits]));
  } catch {
    isKept = false;
  }
}

function store() {
  try {
    localStorage.setItem(KEY, JSON.stringify([...edits]));
  } catch {
    isKept = false;
  }
  apply();
}

function apply() {
  for (const row of everyRow) {
    const edit = edits.get(subjectOf(row));
    labels[row] = edit?.label || (edit?.clears ? originalLabel(row) : asWritten.labels[row]);
    notes[row] = edit?.note || (edit?.clears ? "" : asWritten.notes[row]);
  }
  for (const listener of listeners) listener();
}

function change(rows, changed) {
  load(); // Another tab may have added to them.
  history.push(rows.map((row) => [subjectOf(row), edits.get(subjectOf(row))]));
  for (const row of rows) {
    const subject = subjectOf(row);
    const { label, note, clears = false } = edits.get(subject) ?? inFile.get(subject) ?? BLANK;
    const which = data.ofObjects ? ["", nameOf(row)] : [data.id[row], cellOf("name", row)];
    edits.set(subject, { which, ...changed({ label, note, clears }, row), isSaved: false });
  }
  store();
}

/** A blank label or note leaves that one as it is. A note goes after the one that a row has. */
export function annotate(rows, label, note) {
  const withNote = (row) =>
    notes[row].split("; ").includes(note) ? notes[row] : [notes[row], note].filter(Boolean).join("; ");
  change(rows, (now, row) => ({ ...now, label: label || now.label, note: note ? withNote(row) : now.note }));
}

/** In place of the note that the row has. A blank one removes that, and leaves the label. */
export function rewriteNote(row, label, note) {
  const own = labels[row] === originalLabel(row) ? "" : labels[row];
  change([row], (now) => ({ label: label || now.label || (note ? "" : own), note, clears: now.clears || !note }));
}

/** What is restored counts as not saved, since the file that was saved last may lack it. */
export function undo() {
  load();
  for (const [subject, edit] of history.pop() ?? []) {
    if (edit) edits.set(subject, { ...edit, isSaved: false });
    else edits.delete(subject);
  }
  store();
}

export function isAnnotated(row) {
  const edit = edits.get(subjectOf(row)) ?? inFile.get(subjectOf(row));
  return Boolean(edit?.label || notes[row] || labels[row] !== originalLabel(row));
}

/** The label that the user gave a row, in the file or in the browser; blank if there is none. */
export const givenLabel = (row) =>
  labels[row] === originalLabel(row) ? (edits.get(subjectOf(row))?.label ?? "") : labels[row];

/** Where the rows are objects: a label that the user gave one spectrum alone. */
export function labelOfSpectrum(spectrum) {
  const subject = `spectrum:${data.spectra.id[spectrum]}`;
  return (data.ofObjects && (edits.get(subject) ?? inFile.get(subject))?.label) || "";
}

export const labelledSpectra = () => (data.ofObjects ? [...data.spectra.id.keys()].filter(labelOfSpectrum) : []);

export const removeAnnotations = (rows) => change(rows.filter(isAnnotated), () => ({ ...BLANK, clears: true }));

/** The whole table to save, with the lines of rows that are not in this page. A later line wins; a blank one clears. */
export function linesToSave() {
  load();
  const kept = data.annotations.filter((line) => !edits.has(subjectOfLine(line)));
  const lines = kept.map((line) => [line.spectrum_id, line.name, line.label, line.note]);
  for (const edit of edits.values()) {
    if (edit.clears) lines.push([...edit.which, "", ""]);
    if (edit.label || edit.note) lines.push([...edit.which, edit.label, edit.note]);
    Object.assign(edit, { isSaved: true, savedUnder: data.annotationsVersion });
  }
  store();
  return [["spectrum_id", "name", "label", "note"], ...lines];
}

export function startAnnotations() {
  const refresh = () => {
    load();
    apply();
  };
  refresh();
  addEventListener("storage", (event) => event.key === KEY && refresh());
}
