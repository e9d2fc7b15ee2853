// A session's server-sent events. EventSource would not do, since it cannot send the token in a header.
import { Problem, request } from "./api.js";

/** Yields them in batches, as they arrive. */
export async function* events(id, query, signal) {
  const reply = await request("GET", `/sessions/${id}/events`, { query, signal });
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (true) {
    const { done, value } = await reader.read();
    if (done) return;
    const blocks = (unfinished + value).split("\n\n");
    unfinished = blocks.pop();
    yield blocks.map(parse).filter(Boolean);
  }
}

/** A block with a name is about the stream, and one without data only keeps it open. */
function parse(block) {
  const lines = block.split("\n");
  const data = lines.find((line) => line.startsWith("data:"));
  if (!data) return null;
  const value = JSON.parse(data.slice("data:".length));
  if (lines.includes("event: problem")) throw new Problem(value.status, value.detail, value.code);
  return lines.some((line) => line.startsWith("event:")) ? null : value;
}
