// The one selection that every part shows.
import { data, spectraOf } from "./data.js";

/** `spectrum` is the one that is drawn, and `row` is its row. Both are null where there are several objects, or none. */
export const selection = { rows: [], members: new Set(), spectrum: null, row: null };
const listeners = [];

/** The listener is told which part made the selection. */
export const onSelection = (listener) => listeners.push(listener);

/** Of one object's rows, the spectrum to start with: in the mask, and nearest maximum light. */
function bestSpectrum(rows) {
  const cost = (spectrum) =>
    (data.masked[data.spectra.row[spectrum]] ? 0 : 1e7) + Math.abs(data.spectra.phase[spectrum] ?? 1e6);
  return rows.flatMap(spectraOf).reduce((best, spectrum) => (cost(spectrum) < cost(best) ? spectrum : best));
}

export function select(rows, source, spectrum = null) {
  selection.members = new Set(rows);
  selection.rows = [...selection.members];
  const isOneObject = rows.length > 0 && rows.every((row) => data.object[row] === data.object[rows[0]]);
  selection.spectrum = isOneObject ? (spectrum ?? bestSpectrum(selection.rows)) : null;
  selection.row = isOneObject ? data.spectra.row[selection.spectrum] : null;
  for (const listener of listeners) listener(source);
}

/** Select a row; or, with a modifier key, add it to the selection or take it out. */
export function pick(row, event, source) {
  if (!(event?.shiftKey || event?.ctrlKey || event?.metaKey)) return select([row], source);
  const isTakenOut = selection.members.has(row) && event.type !== "keydown";
  return select(isTakenOut ? selection.rows.filter((other) => other !== row) : [...selection.rows, row], source);
}

export const pickSpectrum = (spectrum, source) => select([data.spectra.row[spectrum]], source, spectrum);
