// All of the page is made here, from elements and text nodes. Nothing is ever parsed as HTML.

/** `h("a.button.primary", {href}, "Open")`. Children that are false, null or undefined are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return add(element, children);
}

const isShown = (value) => value !== false && value !== null && value !== undefined;

function add(element, children) {
  for (const child of children.flat(Infinity).filter(isShown)) element.append(child);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren();
  return add(element, children);
}

const drawnFrom = new WeakMap();

/** Draws again only if `data` has changed, so that a refresh keeps the reader's selection and focus. */
export function draw(element, data, render) {
  const state = JSON.stringify(data);
  if (drawnFrom.get(element) === state) return;
  drawnFrom.set(element, state);
  keepingFocus(element, () => fill(element, render(data)));
}

/** As `draw`, for each item on its own. */
export function drawList(element, items, render) {
  const old = new Map([...element.children].map((child) => [drawnFrom.get(child), child]));
  const wanted = items.map((item) => {
    const state = JSON.stringify(item);
    const child = old.get(state) ?? render(item);
    old.delete(state);
    drawnFrom.set(child, state);
    return child;
  });
  keepingFocus(element, () => {
    for (const child of old.values()) child.remove();
    wanted.forEach((child, place) => {
      if (element.children[place] !== child) element.insertBefore(child, element.children[place] ?? null);
    });
  });
}

function keepingFocus(element, change) {
  const href = element.contains(document.activeElement) && document.activeElement.getAttribute("href");
  change();
  if (href && !element.contains(document.activeElement)) {
    element.querySelector(`[href="${CSS.escape(href)}"]`)?.focus({ preventScroll: true });
  }
}

/** A fold whose body is made when it is first opened. */
export function fold(selector, summary, body, isOpen = false) {
  const inside = h(".fold-body");
  const element = h(`details${selector}`, { open: isOpen }, h("summary", summary), inside);
  element.redraw = () => fill(inside, element.open && body());
  element.ontoggle = () => {
    if (!inside.hasChildNodes()) element.redraw();
  };
  element.redraw();
  return element;
}
