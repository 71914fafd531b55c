// Elements. Users' text reaches the page only as text nodes and attribute values.

export const byId = (id) => document.getElementById(id);

/** A new element with these properties and children, of which any string stays text. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const count = (number, one, many = `${one}s`) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

export const shortened = (text, length) => (text.length > length ? `…${text.slice(1 - length)}` : text);

/** Replace a row of buttons. If one of them had the focus, it keeps it; in a new row the pressed one or the first gets it. */
export function setChips(id, chips) {
  const focused = [...byId(id).children].indexOf(document.activeElement);
  const isSame = chips.map(({ text }) => text).join() === [...byId(id).children].map((one) => one.textContent).join();
  const buttons = chips.map(({ text, title, isPressed, onclick }) =>
    element("button", { type: "button", title, onclick, ariaPressed: isPressed ?? null }, text),
  );
  byId(id).replaceChildren(...buttons);
  const next = isSame ? focused : chips.findIndex((chip) => chip.isPressed);
  if (focused >= 0) (buttons[next] ?? buttons[0])?.focus({ preventScroll: true });
}
