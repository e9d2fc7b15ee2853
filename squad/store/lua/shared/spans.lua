-- A turn's span. It is kept here and not in a worker, since a turn outlives workers and may end without one.

local function span_of(s)
  return s.span and cjson.decode(s.span)
end

-- Also opens those above it, so that every span's parent is one that will be closed.
-- `tracer` has the queue whose workers will export it, and whether they want content.
local function open_span(s, tracer)
  if s.span then return span_of(s) end
  local root, parent = session(s.root), s.parent and session(s.parent)
  local span = {
    id = string.sub(redis.sha1hex(s.id .. ' ' .. s.turn), 1, 16), queue = tracer.queue, content = tracer.content,
    trace = root.traceparent and string.sub(root.traceparent, 4, 35) or string.sub(redis.sha1hex(root.id), 1, 32),
    traceparent = root.traceparent, sender = s.sender,
    before = {input_tokens = s.input_tokens, output_tokens = s.output_tokens},
  }
  if parent and not is_settled(parent) then
    span.parent = open_span(parent, tracer).id
  elseif root.traceparent then
    span.parent = string.sub(root.traceparent, 37, 52)
  else
    -- A trace has one top, so later turns go under the first.
    span.parent = root.first_span
    set(root, {first_span = root.first_span or span.id})
  end
  set(s, {span = cjson.encode(span)})
  return span
end

local function note_recovery(s)
  local MOST_RECOVERIES = 32
  local span = span_of(s)
  if not span then return end
  span.recoveries = span.recoveries or {}
  if #span.recoveries < MOST_RECOVERIES then table.insert(span.recoveries, {at = now, worker = s.worker}) end
  set(s, {span = cjson.encode(span)})
end

-- For a turn that has just settled. One that no worker took up has a span if its parent has.
local function close_span(s)
  local MOST_WAITING = 20000
  local parent = not s.span and s.parent and session(s.parent)
  local above = parent and span_of(parent)
  local span = above and open_span(s, above) or span_of(s)
  if span then
    local turn = {
      span = span, session = s.id, conversation = s.conversation, label = s.label, preset = s.preset, model = s.model,
      number = s.turn, began = s.began or s.created, finished = now, finish_reason = s.finish_reason,
      error = span.content and s.error or nil, forked_from = s.forked_from,
      input_tokens = number(s.input_tokens) - number(span.before.input_tokens),
      output_tokens = number(s.output_tokens) - number(span.before.output_tokens),
    }
    local waiting = key.spans(span.queue)
    call('ZADD', waiting, now, cjson.encode(turn))
    if call('ZCARD', waiting) > MOST_WAITING then call('ZPOPMIN', waiting) end
  end
  set(s, {span = false, sender = s.next_sender or false, next_sender = false})
end
