// Forms that show the server's refusal in place, and keep what was typed.
import { fill, h } from "../lib/dom.js";
import { withCode } from "./bits.js";

/** `act` gets the values by name, and the button that was pressed. */
export function form(selector, act, ...children) {
  const problem = h("p.problem", { role: "alert" });
  const element = h(`form${selector}`, children, problem);
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    problem.textContent = "";
    try {
      await act(Object.fromEntries(new FormData(element)), event.submitter?.value);
    } catch (error) {
      fill(problem, withCode(error.message));
      problem.scrollIntoView({ block: "nearest" });
    } finally {
      element.ariaBusy = null;
    }
  };
  return element;
}

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));
export const checkbox = (name, label, checked) =>
  h("label.choice", h("input", { type: "checkbox", name, checked }), label);

/** A text area whose draft outlasts a reload. */
export function draftArea(key, attributes) {
  const area = h("textarea", { ...attributes, oninput: () => sessionStorage.setItem(key, area.value) });
  area.value = sessionStorage.getItem(key) ?? "";
  area.keep = (text) => {
    area.value = text;
    if (text) sessionStorage.setItem(key, text);
    else sessionStorage.removeItem(key);
  };
  area.forget = () => area.keep("");
  return area;
}

/** Makes a form's options outlast a reload, or its text would come back without its check and its limits. */
export function draftOptions(key, element) {
  const chosen = JSON.parse(sessionStorage.getItem(key) ?? "{}");
  const property = (control) => (control.type === "checkbox" ? "checked" : "value");
  element.addEventListener("input", ({ target }) => {
    if (target.matches("textarea, [type=file], [data-in-url]")) return;
    chosen[target.name] = target[property(target)];
    sessionStorage.setItem(key, JSON.stringify(chosen));
  });

  function restore() {
    for (const control of element.elements) {
      if (!Object.hasOwn(chosen, control.name)) continue;
      control[property(control)] = chosen[control.name];
      if (chosen[control.name]) control.closest("details")?.setAttribute("open", "");
    }
  }
  restore();
  return { restore, forget: () => sessionStorage.removeItem(key) };
}
