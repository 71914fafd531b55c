// Tables to save, in the dialect of io/tables.py.
import { element } from "./dom.js";

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

/** An apostrophe keeps a spreadsheet from running the cell, and DRACULA from taking it for a comment. */
function asCell(text) {
  const inert = /^'*[=+\-@\t\r#]/.test(text) && !NUMBER.test(text) ? `'${text}` : text;
  return /[",;\t\n\r]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

export function saveCsv(name, lines) {
  const text = lines.map((cells) => `${cells.map(asCell).join(",")}\n`).join("");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv;charset=utf-8" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
