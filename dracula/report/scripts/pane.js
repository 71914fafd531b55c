// Whatever is chosen comes into view.
import { byId } from "./dom.js";

/** Choices that are made by typing, by stepping with the keys, or before the page is shown, leave the window alone. */
const BY_POINTING = ["click", "scatter", "neighbours", "epochs", "table", "ranking"];

/** Scroll, if need be, so that the chosen spectrum is inside the window, with its heading where both fit. */
export function reveal(source) {
  byId("pane").scrollTop = 0;
  const isBeside = getComputedStyle(byId("pane")).position === "sticky";
  if (!(BY_POINTING.includes(source) || (isBeside && source !== "start"))) return;
  const top = byId("selected").getBoundingClientRect().top;
  const bottom = Math.max(byId("spectrum").getBoundingClientRect().bottom, top);
  if (top >= -1 && bottom <= innerHeight) return;
  // A pane beside the lists stays at the top of the window, and leaves it only with the end of the view.
  const overrun = isBeside && top < 0 ? top : Math.max(bottom - innerHeight, isBeside ? 0 : top);
  scrollBy(0, overrun);
}
