// The axes and the colour. They and the selection are kept for this tab, so that Back and Reload show what was there.
import { colourings } from "./colours.js";
import { columns, data, everyRow } from "./data.js";
import { byId } from "./dom.js";
import { onSelection, selection } from "./selection.js";

const IDS = ["x", "y", "colour", "all", "every-column"];
const KEY = `dracula view ${location.pathname}`;
const ORDER = { name: "", title: "order in the table", values: everyRow.map((row) => row + 1) };

export const chosen = (id) => columns.get(byId(id).value) ?? ORDER;

export function onControls(ids, listener) {
  for (const id of ids) byId(id).addEventListener("change", listener);
}

function offer(id, choices, usual) {
  for (const { title, name } of choices) byId(id).add(new Option(title, name));
  byId(id).value = (usual.map((name) => choices.find((one) => one.name === name)).find(Boolean) ?? choices[0]).name;
}

function remember() {
  const controls = IDS.map((id) => (byId(id).type === "checkbox" ? byId(id).checked : byId(id).value));
  try {
    sessionStorage.setItem(KEY, JSON.stringify({ controls, ids: selection.rows.map((row) => data.id[row]) }));
  } catch {
    // Without storage the page starts afresh, with its controls and its plot alike.
  }
}

function recalled() {
  try {
    return JSON.parse(sessionStorage.getItem(KEY)) ?? {};
  } catch {
    return {};
  }
}

/** Fill the controls. Gives the rows that were selected when this tab last showed the page. */
export function startControls() {
  const numeric = [...[...columns.values()].filter((column) => column.values), ORDER];
  const answers = numeric.map(({ name }) => name).filter((name) => /^(predicted_(?!.*_error$)|p_)/.test(name));
  const truth = answers[0]?.replace("predicted_", "");
  const isMeasured = truth !== answers[0] && columns.has(truth);
  offer("x", numeric, ["map_1", "feature_1", ...(isMeasured ? [truth] : answers), ""]);
  offer("y", numeric, ["map_2", "feature_2", "outlier_score", "feature_1", answers[isMeasured ? 0 : 1], "novelty"]);
  offer("colour", colourings(), ["cluster", isMeasured ? "used_for" : "label"]);
  byId("all").parentElement.hidden = data.masked.every(Boolean);
  const { controls = [], ids = [] } = recalled();
  for (const [index, value] of controls.entries()) {
    const control = byId(IDS[index]);
    if (control.type === "checkbox") control.checked = value;
    else if ([...control.options].some((option) => option.value === value)) control.value = value;
  }
  onControls(IDS, remember);
  onSelection(remember);
  const wanted = new Set(ids);
  return everyRow.filter((row) => wanted.has(data.id[row]));
}
