// Requests to `squad serve`. The token goes in a header, which other sites' pages cannot forge.

const PATIENCE_MS = 60_000;

export class Problem extends Error {
  /** `status` is 0 if the server did not answer. */
  constructor(status, detail, code = undefined) {
    super(detail);
    this.status = status;
    this.code = code;
  }
}

const silence = () => new Problem(0, "The server does not answer. Is `squad serve` running?");

export function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  localStorage.token = token;
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

export function logOut() {
  delete localStorage.token;
  sessionStorage.clear();
  location.reload();
}

/** With its question mark. Empty values are left out, and a list repeats its name. */
export function queryString(query) {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    for (const each of [value].flat()) {
      if ((each ?? "") !== "") parameters.append(name, each);
    }
  }
  const text = parameters.toString();
  return text && `?${text}`;
}

export async function request(method, path, { query = {}, body, key, signal } = {}) {
  const headers = {};
  if (localStorage.token) headers.Authorization = `Bearer ${localStorage.token}`;
  if (body) headers["Content-Type"] = "application/json";
  if (key) headers["Idempotency-Key"] = key;
  let reply;
  try {
    reply = await fetch(`/v1${path}${queryString(query)}`, { method, headers, signal, body: JSON.stringify(body) });
  } catch {
    throw silence();
  }
  if (reply.ok) return reply;
  if (reply.status === 401) dispatchEvent(new Event("unauthorized"));
  const problem = await reply.json().catch(() => ({}));
  throw new Problem(reply.status, problem.detail ?? `The server answered ${reply.status}.`, problem.code);
}

/** It gives up in the end, or a connection that died while a laptop slept would stop a view for good. */
export async function get(path, query, signal) {
  const either = AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), signal].filter(Boolean));
  try {
    const reply = await request("GET", path, { query, signal: either });
    return await reply.json();
  } catch (error) {
    throw error instanceof Problem ? error : silence();
  }
}

export async function post(path, body = {}, key = undefined) {
  const reply = await request("POST", path, { body, key });
  return reply.status === 204 ? null : reply.json();
}

/** A `post` for one form. Sending the same again after a lost answer does the work only once. */
export function postingOnce() {
  let sent, key;
  return async (path, body) => {
    if (sent !== JSON.stringify(body)) key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    sent = JSON.stringify(body);
    const answer = await post(path, body, key);
    sent = null;
    return answer;
  };
}

export const conversationPath = (report) => `/conversations/${encodeURIComponent(report.conversation)}`;

export function uploads(files) {
  const upload = (file) =>
    new Promise((resolve, reject) => {
      const reader = new FileReader();
      reader.onload = () => resolve({ name: file.name, data: reader.result.split(",")[1] ?? "" });
      reader.onerror = () => reject(new Problem(400, `${file.name} could not be read.`));
      reader.readAsDataURL(file);
    });
  return Promise.all([...files].map(upload));
}
