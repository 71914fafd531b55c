// The list of outliers, and why each is one.
import { onAnnotations } from "./annotations.js";
import { cellOf, columns, data, nameOf, numberOf, written } from "./data.js";
import { byId, element, shortened } from "./dom.js";
import { cell, isOwnSelection, lineOf, listenTo, markSelected } from "./lists.js";
import { onSelection } from "./selection.js";

/** As in report.css. */
const PRINTED = 30;
const byRow = new Map(data.outliers.map((outlier) => [outlier.row, outlier]));
const body = byId("outliers").tBodies[0];

function where({ wavelength, column }) {
  if (wavelength !== null) return `${Math.round(wavelength)} Å`;
  return column === null ? "" : `column ${column}`;
}

/** Where on the spectrum's axis a row is strangest; null if it is no outlier, or the axis is not the matrix's. */
export function placeOfOutlier(row) {
  const outlier = byRow.get(row);
  if (!outlier) return null;
  return data.curves.xLabel === "Column" ? (data.curves.isOnMatrix ? outlier.column : null) : outlier.wavelength;
}

export function whyStrange(row) {
  const outlier = byRow.get(row);
  if (!outlier) return "";
  const isFlagged = data.aside[row] || numberOf("outlier_score", row) > data.flagScore;
  const rank = `${isFlagged ? "Outlier" : "Among the strangest,"} no. ${data.outliers.indexOf(outlier) + 1}`;
  const aside = data.aside[row] ? ", set aside as too extreme to fit" : "";
  const shaded = data.curves && placeOfOutlier(row) !== null ? " (shaded)" : "";
  const place = where(outlier) && ` It is strangest at ${where(outlier)}${shaded}.`;
  const redshift = outlier.betterRedshift === null ? "" : ` That redshift is ${outlier.betterRedshift}.`;
  const group = outlier.group === null ? "" : ` It is in rare group ${outlier.group}.`;
  return `${rank}${aside}${outlier.kind ? `: ${outlier.kind}` : ""}.${redshift}${place}${group}`;
}

function drawList() {
  const has = (name) => columns.get(name)?.cells.some(Boolean);
  const fields = [
    [data.ofObjects || has("name") ? "name" : "spectrum", ({ row }) => shortened(nameOf(row), 32)],
    has("outlier_score") && ["outlier score", ({ row }) => written("outlier_score", row), true],
    ["how", ({ row, kind }) => (data.aside[row] ? "set aside" : (kind ?? ""))],
    ["where", where, true],
    data.outliers.some(({ group }) => group !== null) && ["rare group", ({ group }) => `${group ?? ""}`, true],
    has("phase") && ["phase", ({ row }) => written("phase", row), true],
    has("label") && ["label", ({ row }) => cellOf("label", row)],
    has("name") && !data.ofObjects && ["spectrum", ({ row }) => shortened(data.id[row], 40)],
  ].filter(Boolean);
  const cellsOf = (outlier) => fields.map(([, textOf, isNumber]) => cell(textOf(outlier), isNumber));
  const headings = fields.map(([title, , isNumber]) => cell(title, isNumber, "th"));
  byId("outliers").tHead.replaceChildren(element("tr", {}, ...headings));
  body.replaceChildren(...data.outliers.map((outlier) => lineOf(outlier.row, cellsOf(outlier))));
  markSelected(body);
}

export function startOutliers() {
  byId("strange").hidden = !data.outliers.length;
  const unprinted = data.outliers.length - PRINTED;
  byId("more-outliers").textContent = unprinted > 0 ? `Left out on paper: ${unprinted} more.` : "";
  drawList();
  listenTo(body);
  onAnnotations(drawList);
  onSelection((source) => markSelected(body, { scroll: !isOwnSelection(body, source) }));
}
