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
  area.forget = () => {
    area.value = "";
    sessionStorage.removeItem(key);
  };
  return area;
}
