// The sortable table. A selection of many narrows it to those rows, which can then be looked through one by one.
import { columns, countRows, data, everyRow, written } from "./data.js";
import { byId, count, element, shortened } from "./dom.js";
import { cell, isOwnSelection, lineOf, listenTo, markSelected } from "./lists.js";
import { onSelection, select, selection } from "./selection.js";

const PAGE = 30;
/** As in report.css. */
const PRINTED_COLUMNS = 9;
const collator = new Intl.Collator("en", { numeric: true });
const ids = { name: "", title: "spectrum", cells: data.id, values: null };
const body = byId("rows").tBodies[0];

let listed = everyRow;
let order = { column: null, sign: 1 };
let page = 0;
let usualColumns;
/** The order of a search for like rows, while that is what is listed; otherwise null. */
let ranked = null;

function shownColumns() {
  const names = byId("every-column").checked ? [...columns.keys()] : usualColumns();
  const filled = [...new Set(names)].map((name) => columns.get(name)).filter((one) => one?.cells.some(Boolean));
  if (data.ofObjects) return filled;
  return columns.get("name")?.cells.every(Boolean) ? [...filled, ids] : [ids, ...filled];
}

/** Blanks come last, whichever way the rest run. */
function sorted(rows) {
  const { column, sign } = order;
  if (!column) return ranked ?? [...rows].sort((a, b) => a - b);
  const { values, cells } = column;
  const isBlank = (row) => (values ? values[row] === null : !cells[row]);
  const compare = values ? (a, b) => values[a] - values[b] : (a, b) => collator.compare(cells[a], cells[b]);
  return [...rows].sort((a, b) => isBlank(a) - isBlank(b) || sign * compare(a, b) || a - b);
}

function heading(column, place) {
  const sort = () => {
    order = { column, sign: order.column === column ? -order.sign : 1 };
    list(listed);
    byId("rows").tHead.querySelectorAll("button")[place].focus({ preventScroll: true });
  };
  const ariaSort = order.column === column ? (order.sign > 0 ? "ascending" : "descending") : null;
  const button = element("button", { type: "button" }, column.title);
  return element("th", { ariaSort, className: column.values ? "number" : "", onclick: sort }, button);
}

export function drawTable() {
  const [shown, first] = [shownColumns(), page * PAGE];
  const rows = listed.slice(first, first + PAGE);
  const textOf = (column, row) => (column === ids ? shortened(data.id[row], 40) : written(column.name, row));
  const cellsOf = (row) => shown.map((column) => cell(textOf(column, row), Boolean(column.values)));
  byId("rows").tHead.replaceChildren(element("tr", {}, ...shown.map(heading)));
  body.replaceChildren(...rows.map((row) => lineOf(row, cellsOf(row))));
  const part =
    listed.length > PAGE ? `${(first + 1).toLocaleString("en")}–${(first + rows.length).toLocaleString("en")} of ` : "";
  byId("listed").textContent = part + countRows(listed.length);
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + PAGE >= listed.length;
  byId("list-all").hidden = !ranked && listed.length === everyRow.length;
  byId("ranking").hidden = !ranked;
  const unprinted = shown.length - PRINTED_COLUMNS;
  byId("unprinted").textContent = unprinted > 0 ? `Left out on paper: ${count(unprinted, "more column")}.` : "";
  markSelected(body, { scroll: true });
}

function list(rows, atRow = null) {
  if (rows !== listed && rows !== ranked) ranked = null;
  listed = sorted(rows);
  page = Math.floor(Math.max(listed.indexOf(atRow), 0) / PAGE);
  body.closest(".tall").scrollTop = 0;
  drawTable();
}

export const isRanked = () => ranked !== null;

/** List some rows in the order that they have, under a sentence that says what it is. */
export function listRanked(rows, sentence) {
  [ranked, order] = [rows, { column: null, sign: 1 }];
  byId("ranking").textContent = sentence;
  list(rows);
}

function turn(step) {
  if (page + step < 0 || (page + step) * PAGE >= listed.length) return false;
  page += step;
  body.closest(".tall").scrollTop = 0;
  drawTable();
  return true;
}

/** The list stays as it is only while the user steps through it, or picks one of its rows elsewhere. */
function follow(source) {
  const { rows, row } = selection;
  if (isOwnSelection(body, source)) markSelected(body);
  else if (rows.length > 1 || (rows.length && source === "lasso")) list(rows, row);
  else list(listed.includes(row) || (ranked && source !== "search") ? listed : everyRow, row);
}

/** `columnsToShow` gives the names of those that are shown unless all are asked for. */
export function startTable(columnsToShow) {
  usualColumns = columnsToShow;
  listenTo(body, turn);
  onSelection(follow);
  byId("every-column").addEventListener("change", drawTable);
  byId("previous").addEventListener("click", () => turn(-1));
  byId("next").addEventListener("click", () => turn(1));
  byId("select-listed").addEventListener("click", () => select(listed, "table"));
  byId("list-all").addEventListener("click", () => {
    list(everyRow, selection.row);
    byId("select-listed").focus();
  });
}
