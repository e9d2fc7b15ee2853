-- A turn's span. It is kept here and not in a worker, since a turn outlives workers and may end without one.
-- It lives in its session's hash, and so goes with that. Nothing here runs a command for a tree that is not traced.

local function span_of(s)
  return s.span and cjson.decode(s.span)
end

-- By their names.
local function ended_spans(s)
  return cjson.decode(s.ended_spans or '{}')
end

local function span_name(id, span)
  return id .. ' ' .. span.turn
end

local function span_text(text)
  local MOST_BYTES = 4000
  if not text or #text <= MOST_BYTES then return text end
  return string.gsub(string.sub(text, 1, MOST_BYTES), '[\192-\255][\128-\191]*$', '') .. '…'
end

-- A fork's message comes after the results of calls that had not returned, and after squad's note.
local function turn_input(s, span)
  for position = span.position or math.huge, transcript_length(s) - 1 do
    local stored = message_at(s, position)
    local message = is_plain(stored) and cjson.decode(stored) or {role = string.find(stored, '^a') and 'assistant'}
    if message.role == 'assistant' then return nil end
    local text = message.content
    if type(text) == 'table' then text = text[1] and text[1].text end
    if message.role == 'user' and type(text) == 'string' and not string.find(text, '^%[From squad%]') then
      return text
    end
  end
end

-- Leaves the span for a worker to export.
local function close_span(s)
  local MOST_WAITING = 32
  local span = span_of(s)
  if not span then return end
  local name, waiting, kept = span_name(s.id, span), ended_spans(s), 0
  local turn = {
    span = span, session = s.id, conversation = s.conversation, label = s.label, preset = s.preset, model = s.model,
    finished = s.finished, finish_reason = s.finish_reason, forked_from = s.forked_from,
  }
  if span.content then
    turn.input = span_text(turn_input(s, span))
    turn.output, turn.error = span_text(s.text), span_text(s.error)
  end
  for _ in pairs(waiting) do kept = kept + 1 end
  if kept < MOST_WAITING then waiting[name] = turn end
  set(s, {span = false, ended_spans = cjson.encode(waiting)})
  if waiting[name] then call('ZADD', key.spans(span.queue), 0, name) end
end

-- For a turn that is about to begin. A first turn's beginning is its session's.
local function note_beginning(s)
  if not s.last_span then return end
  local began = {at = now, position = transcript_length(s), link = args.traceparent}
  set(s, {began = cjson.encode(began)})
end

local function beginning(s)
  if s.began then return cjson.decode(s.began) end
  if number(s.turn) > 1 then return {at = s.started or now} end
  local original = s.forked_from and session(s.forked_from)
  return {at = s.created, position = number(s.past_length), link = original and original.last_span}
end

-- Also opens those above it, so that every span's parent is one that will be closed.
-- `tracer` has the queue whose workers will export it, and whether they want content.
local function open_span(s, tracer)
  if s.span then return span_of(s) end
  local root, parent, began = session(s.root), s.parent and session(s.parent), beginning(s)
  local span = {
    turn = number(s.turn), began = began.at, position = began.position, link = began.link,
    queue = tracer.queue, content = tracer.content, traceparent = root.traceparent,
    trace = root.traceparent and string.sub(root.traceparent, 4, 35) or string.sub(redis.sha1hex(root.id), 1, 32),
  }
  span.id = string.sub(redis.sha1hex(span_name(s.id, span)), 1, 16)
  if parent and not is_settled(parent) then
    span.parent = open_span(parent, tracer).id
  elseif root.traceparent then
    span.parent = string.sub(root.traceparent, 37, 52)
  else
    -- A trace has one top, so later turns go under the first.
    span.parent = root.first_span
    set(root, {first_span = root.first_span or span.id})
  end
  set(s, {span = cjson.encode(span), last_span = '00-' .. span.trace .. '-' .. span.id .. '-01'})
  return span
end

-- For a turn that has just settled. One that no tracing worker took up has a span if its parent has.
local function end_span(s)
  local parent = not s.span and s.parent and session(s.parent)
  if parent and parent.span then open_span(s, span_of(parent)) end
  close_span(s)
  set(s, {began = false})
end

local function add_span_event(s, name, attributes)
  local MOST_EVENTS = 32
  local span = span_of(s)
  if not span then return end
  span.events = span.events or {}
  if #span.events < MOST_EVENTS then table.insert(span.events, {name = name, at = now, attributes = attributes}) end
  set(s, {span = cjson.encode(span)})
end

-- For a session that is being deleted. Returns false, and drops nothing, while a worker is about to take one of its
-- spans: a program that deletes as soon as it has its answer would otherwise leave a trace without a top.
local function drop_spans(s)
  local PATIENCE = 2000
  local waiting = ended_spans(s)
  for name, turn in pairs(waiting) do
    local is_fresh = now - turn.finished < PATIENCE
    if is_fresh and tonumber(call('ZSCORE', key.spans(turn.span.queue), name)) == 0 then return false end
  end
  for name, turn in pairs(waiting) do call('ZREM', key.spans(turn.span.queue), name) end
  return true
end
