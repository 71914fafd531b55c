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

/** Replace a row of buttons. If one of them had the focus, the pressed one or the first gets it. */
export function setChips(id, chips) {
  const hadFocus = byId(id).contains(document.activeElement);
  const buttons = chips.map(({ text, title, isPressed, onclick }) =>
    element("button", { type: "button", title, onclick, ariaPressed: isPressed ?? null }, text),
  );
  byId(id).replaceChildren(...buttons);
  if (hadFocus) (buttons[chips.findIndex((chip) => chip.isPressed)] ?? buttons[0])?.focus({ preventScroll: true });
}
