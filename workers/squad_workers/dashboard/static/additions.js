// What squad adds to Flower's pages: links in the table of tasks, refreshing, and a notice when something is down.
// Labels are written by models, so they go into the page only as text.
"use strict";

const POLL_MS = 2000;
const PATIENCE_MS = 10000;
// Flower's script listens on these elements or on none inside them, so their insides can be replaced.
const PARTS = ["#queue-table", "#worker-queues", "#tab-pool", "#tab-tasks", "#tab-system", "#tab-other"];
// These hold or decide its buttons, so a change needs a reload.
const WHOLES = ["#task-page", "#worker-status"];

const notice = document.getElementById("squad-notice");
const root = new URL("..", document.currentScript.src);

function link(href, text) {
  return Object.assign(document.createElement("a"), { href, textContent: text, title: text, className: "squad-text" });
}

function addLinks(table) {
  const columns = table.columns().dataSrc().toArray();
  table.rows().every(function () {
    const task = this.data();
    const page = new URL(`task/${encodeURIComponent(task.uuid)}`, root);
    const cell = (name) => this.node().cells[columns.indexOf(name)];
    const session = (id) => notice.dataset.sessions + encodeURIComponent(id);
    cell("label")?.replaceChildren(link(page, task.label || task.uuid));
    if (task.session) cell("session")?.replaceChildren(link(session(task.session), task.session));
    if (task.lead_session) cell("lead")?.replaceChildren(link(session(task.lead_session), task.lead));
    // Whichever columns were chosen, the state leads to the task's page.
    $(cell("state")).children(".badge").wrap($("<a>", { href: page }));
  });
  table.columns.adjust();
}

function markFilter(table) {
  const state = /(?:^|\s)state:(\w+)/i.exec(table.search())?.[1].toUpperCase() ?? "";
  for (const button of document.querySelectorAll(".task-state-filter")) {
    button.classList.toggle("active", button.dataset.taskState === state);
    button.setAttribute("aria-pressed", button.dataset.taskState === state);
  }
}

function markDraining(table) {
  table.rows().every(function () {
    if (this.data().draining) $(".badge", this.node()).text("Draining").attr("class", "badge text-bg-warning");
  });
}

function onDraw(selector, ...decorators) {
  $(document).on("draw.dt", selector, () => decorators.forEach((decorate) => decorate($(selector).DataTable())));
}

const inside = (page, selector) => page.querySelector(selector)?.innerHTML;
const shown = new Map([...PARTS, ...WHOLES].map((selector) => [selector, inside(document, selector)]));

function update(page) {
  if (WHOLES.some((selector) => inside(page, selector) !== shown.get(selector))) return location.reload();
  for (const selector of PARTS.filter((part) => inside(page, part) !== shown.get(part))) {
    shown.set(selector, inside(page, selector));
    document.querySelector(selector)?.replaceChildren(...(page.querySelector(selector)?.childNodes ?? []));
  }
  const { changes } = page.getElementById("squad-notice").dataset;
  // A redraw would take the keyboard's place in the table.
  if (changes !== notice.dataset.changes && !document.querySelector("#tasks-table :focus-visible")) {
    notice.dataset.changes = changes;
    $("#tasks-table").DataTable().ajax.reload(null, false);
  }
}

function say(paragraph) {
  if (notice.textContent.trim() !== (paragraph?.textContent ?? "")) notice.replaceChildren(paragraph ?? "");
}

async function fetchAgain() {
  // An address with a password in it cannot be fetched.
  const address = location.origin + location.pathname + location.search;
  const reply = await fetch(address, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

async function poll() {
  if (!document.hidden) {
    const page = await fetchAgain().catch(() => null);
    const theirs = page?.getElementById("squad-notice");
    if (theirs) {
      say(theirs.querySelector("p"));
      if ("refresh" in notice.dataset) update(page);
    } else {
      const textContent = "Flower does not answer, or wants a new login. What you see may be out of date.";
      say(Object.assign(document.createElement("p"), { className: "alert alert-danger", textContent }));
      delete notice.dataset.changes;
    }
  }
  setTimeout(poll, POLL_MS);
}

if (notice) {
  // The notice says what went wrong, where DataTables would open a dialog.
  $.fn.dataTable.ext.errMode = "none";
  onDraw("#tasks-table", addLinks, markFilter);
  onDraw("#workers-table", markDraining);
  setTimeout(poll, POLL_MS);
}
