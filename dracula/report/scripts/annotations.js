// The user's labels and notes: those of the ANNOTATIONS file, and over them the edits that the browser keeps.
import { cellOf, columns, data, everyRow, nameOf } from "./data.js";

const KEY = `dracula annotations ${location.pathname} ${data.store}`;
const BLANK = { label: "", note: "" };
const [labels, notes] = ["label", "user_note"].map((name) => columns.get(name).cells);
const asWritten = { labels: [...labels], notes: [...notes] };
const listeners = [];

const subjectOf = (row) => (data.ofObjects ? `object:${data.object[row]}` : `spectrum:${data.id[row]}`);
const inFile = new Map(data.annotations.map((line) => [line.subject, line]));
const fileSays = (subject) => JSON.stringify([inFile.get(subject)?.label, inFile.get(subject)?.note]);
// With no ANNOTATIONS the labels are the catalogue's. With them, those are in a column of their own, if it had any.
const originalLabel = (row) => (data.annotations.length ? cellOf("original_label", row) : asWritten.labels[row]);

/** By subject: a line of the file, with what the file said `before`, and whether it `clears` that and `isSaved`. */
let edits = new Map();
let isKept = true;

export const onAnnotations = (listener) => listeners.push(listener);
export const ownLabels = () => new Set([...data.annotations, ...edits.values()].map((line) => line.label));
export const standing = () => ({
  isKept,
  total: new Set([...inFile.keys(), ...edits.keys()]).size,
  unsaved: [...edits.values()].filter((edit) => !edit.isSaved).length,
  notInUse: edits.size,
});

/** A saved edit is dropped for good once that line of the file changes: the file then has it, or something newer. */
function load() {
  if (!isKept) return;
  try {
    const stored = JSON.parse(localStorage.getItem(KEY)) ?? [];
    edits = new Map(stored.filter(([subject, edit]) => !edit.isSaved || edit.before === fileSays(subject)));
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
  for (const row of rows) {
    const subject = subjectOf(row);
    const { label, note, clears = false } = edits.get(subject) ?? inFile.get(subject) ?? BLANK;
    const which = data.ofObjects ? ["", nameOf(row)] : [data.id[row], cellOf("name", row)];
    edits.set(subject, { which, ...changed({ label, note, clears }), before: fileSays(subject), isSaved: false });
  }
  store();
}

/** A blank label or note leaves that one as it is. */
export function annotate(rows, label, note) {
  change(rows, (now) => ({ ...now, label: label || now.label, note: note || now.note }));
}

export function isAnnotated(row) {
  const edit = edits.get(subjectOf(row)) ?? inFile.get(subjectOf(row));
  return Boolean(edit?.label || notes[row] || labels[row] !== originalLabel(row));
}

export const removeAnnotations = (rows) => change(rows.filter(isAnnotated), () => ({ ...BLANK, clears: true }));

/** The whole table to save, with the lines of rows that are not in this page. A later line wins; a blank one clears. */
export function linesToSave() {
  load();
  const kept = data.annotations.filter((line) => !edits.has(line.subject));
  const lines = kept.map((line) => [line.spectrum_id, line.name, line.label, line.note]);
  for (const [subject, edit] of edits) {
    if (edit.clears) lines.push([...edit.which, "", ""]);
    if (edit.label || edit.note) lines.push([...edit.which, edit.label, edit.note]);
    Object.assign(edit, { isSaved: true, before: fileSays(subject) });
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
