// What the table of rows and the list of outliers share: lines that select their row, by mouse or by key.
import { element } from "./dom.js";
import { pick, selection } from "./selection.js";

const STEPS = { ArrowDown: 1, ArrowUp: -1 };
const rowOf = (line) => Number(line.dataset.row);

export const cell = (text, isNumber = false, tag = "td") =>
  element(tag, { className: isNumber ? "number" : "", title: text.length > 25 ? text : "" }, text);

export function lineOf(row, cells) {
  const line = element("tr", { tabIndex: -1 }, ...cells);
  line.dataset.row = row;
  return line;
}

/** Whether a selection was made in this list. A drag on a plot leaves the focus where it was, so that alone cannot tell. */
export const isOwnSelection = (body, source) =>
  ["click", "list"].includes(source) && body.contains(document.activeElement);

/** Mark the selected lines. One line alone takes the Tab key, so that a long list is one stop. */
export function markSelected(body, { scroll = false } = {}) {
  const lines = [...body.rows];
  const own = lines.find((line) => rowOf(line) === selection.row);
  const stop = lines.find((line) => line === document.activeElement) ?? own ?? lines[0];
  for (const line of lines) {
    line.ariaSelected = selection.members.has(rowOf(line));
    line.tabIndex = line === stop ? 0 : -1;
  }
  if (!(scroll && own)) return;
  const box = body.closest(".tall");
  const isHidden =
    own.offsetTop < box.scrollTop + own.offsetHeight || own.offsetTop > box.scrollTop + box.clientHeight - 40;
  if (isHidden) box.scrollTop = own.offsetTop - box.clientHeight / 2;
}

/** `turn` may show the page before or after, when a key leads past an end; it says whether it did. */
export function listenTo(body, turn = () => false) {
  body.parentElement.role = "grid";
  body.parentElement.ariaMultiSelectable = true;
  body.addEventListener("click", (event) => {
    const line = event.target.closest("tr");
    if (line) pick(rowOf(line), event, event.shiftKey || event.ctrlKey || event.metaKey ? "list" : "click");
  });
  body.addEventListener("keydown", (event) => {
    const step = STEPS[event.key] ?? 0;
    if (!(step || event.key === "Enter" || event.key === " ")) return;
    event.preventDefault();
    let line = body.rows[event.target.closest("tr").sectionRowIndex + step];
    if (!line && turn(step)) line = body.rows[step > 0 ? 0 : body.rows.length - 1];
    line?.focus();
    if (line) pick(rowOf(line), event, "list");
  });
}
