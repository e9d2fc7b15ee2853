import { h } from "../lib/dom.js";
import { form } from "./form.js";

/** With an `action`, it is a form that closes once `act` has succeeded. */
export function dialog(title, body, { action, act, isDangerous } = {}) {
  const close = () => element.close();
  const buttons = h(
    ".buttons.end",
    h("button", { type: "button", onclick: close }, "Close"),
    action && h(`button.${isDangerous ? "danger" : "primary"}`, action),
  );
  const content = form(".stack", (values) => act(values).then(close), h("h2", title), body, buttons);
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() }, content);
  // In the view, so that it goes with it: after Back, it would act on a session that is no longer shown.
  document.querySelector("main").append(element);
  element.showModal();
}
