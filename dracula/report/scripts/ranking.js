// "More like this": the list in order of likeness to the selection, which learns from each label that is given.
import { givenLabel, onAnnotations } from "./annotations.js";
import { cellOf, countRows, data, everyRow } from "./data.js";
import { byId } from "./dom.js";
import { distancesFrom, hasFeatures } from "./likeness.js";
import { onSelection, select, selection } from "./selection.js";
import { isRanked, listRanked } from "./table.js";

let examples = [];

/** A row that the user labelled as an example is labelled is wanted too. Any other label of theirs counts against. */
function rank() {
  const tellsApart = (label) => label && everyRow.some((row) => !givenLabel(row) && cellOf("label", row) !== label);
  const labels = new Set([...new Set(examples.map((row) => cellOf("label", row)))].filter(tellsApart));
  const isExample = new Set(examples);
  const judged = everyRow.filter((row) => !isExample.has(row) && givenLabel(row));
  const wanted = [...examples, ...judged.filter((row) => labels.has(givenLabel(row)))];
  const unwanted = judged.filter((row) => !labels.has(givenLabel(row)));
  // An example's other spectra would take the first places, and tell nothing new.
  const [distances, known] = [distancesFrom(wanted, unwanted), new Set(wanted.map((row) => data.object[row]))];
  const rows = everyRow.filter((row) => !known.has(data.object[row]) && !givenLabel(row));
  rows.sort((a, b) => distances[a] - distances[b]);
  const against = unwanted.length
    ? `, and least like the ${countRows(unwanted.length)} that you labelled otherwise`
    : "";
  const advice = labels.size
    ? `Give one the label ${[...labels].slice(0, 3).join(" or ")} to find more like it, or another label to find fewer.`
    : "Label the examples first, so that the same label on others can count for them.";
  listRanked(rows, `Other objects, the most like ${countRows(wanted.length)} first${against}. ${advice}`);
  return rows;
}

export function startRanking() {
  byId("more").hidden = !hasFeatures;
  onSelection(() => (byId("more").disabled = !selection.rows.length));
  byId("more").addEventListener("click", () => {
    examples = selection.rows;
    const [first] = rank();
    if (first !== undefined) select([first], "ranking");
  });
  onAnnotations(() => {
    if (!isRanked()) return;
    const rows = rank();
    // The one that was just judged has left the list, so the next is shown.
    if (rows.length && selection.rows.every(givenLabel)) select([rows[0]], "ranking");
  });
}
