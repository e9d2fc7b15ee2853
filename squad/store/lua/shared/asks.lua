-- A session that waits for a person. It has at most one open ask, which is about its first open tool call.

-- A waiting session's timeout stands still for as long as it or a descendant has an open ask.
local function set_waiting_clock(s)
  if s.status ~= 'waiting' or s.stop or not s.time_left or (s.attempt_models and not s.started) then return end
  if s.asking then pause_timeout(s) else call('ZADD', key.deadlines, 'NX', now + s.time_left, s.id) end
end

local function count_asking(s, change)
  local asking = number(s.asking) + change
  set(s, {asking = asking > 0 and asking})
  set_waiting_clock(s)
  if s.parent then count_asking(session(s.parent), change) end
end

local function close_ask(s, outcome, preview)
  emit(s, {{type = 'answer', ask_id = cjson.decode(s.ask).id, outcome = outcome, text = preview}})
  add_span_event(s, 'squad.answered', {['squad.ask.outcome'] = outcome})
  set(s, {ask = false, note = false})
  call('ZREM', key.asks, s.id)
  count_asking(s, -1)
end

-- The answer names its call by the place in the transcript and the request, so it can serve no other.
local function answer_ask(s, outcome, text, preview)
  local ask = cjson.decode(s.ask)
  local answer = {position = ask.position, request = ask.request, outcome = outcome, text = text}
  set(s, {answer = cjson.encode(answer)})
  close_ask(s, outcome, preview)
  enqueue(s)
end

local function expire_ask(s)
  answer_ask(s, 'expired')
end

local function answer_to(s, position, request)
  local answer = s.answer and cjson.decode(s.answer)
  if answer and answer.position == position and answer.request == request then return answer end
  if call('SISMEMBER', key.always(s.root), request) == 1 then return {outcome = 'approved'} end
end
