-- How turns begin and end. docs/guarantees.md draws the states.

local rest
-- Filled in by attempts.lua, which builds on this file.
local attempts = {}

-- Settling and copying messages take long, so a script does only so much and leaves the rest to stop_more.lua.
local MESSAGE_BYTES = 8 * PAGE_BYTES
local settlements_left, unread_room = 5, {bytes = MESSAGE_BYTES}

-- A short message costs a command all the same.
local function weight(message)
  return math.max(#message, 1024)
end

local function rest_later(id)
  call('LPUSH', key.stopping, id)
  settlements_left, has_more_to_stop = 0, true
end

local function move_some(source, destination, room, most)
  local moved = 0
  while room.bytes > 0 and moved ~= most do
    local message = call('LMOVE', source, destination, 'LEFT', 'RIGHT')
    if not message then break end
    moved, room.bytes = moved + 1, room.bytes - weight(message)
  end
  return moved
end

-- Returns whether there were any. Renaming takes no time, but a Redis user with narrow rules may lack that right.
local function move_all(source, destination)
  if call('EXISTS', source) == 0 then return false end
  if redis.pcall('RENAMENX', source, destination) ~= 1 then move_some(source, destination, {bytes = math.huge}) end
  return true
end

local function read_unread(s)
  if s.fork_note and call('EXISTS', key.unread(s.id)) == 1 then
    call('LPUSH', key.unread(s.id), s.fork_note)
    set(s, {fork_note = false})
  end
  return move_some(key.unread(s.id), key.transcript(s.id), unread_room)
end

-- An attempt sends none, since its parent would pass it on to the others as a message.
local function want_steer(s, wanted)
  if not wanted or s.heard then return end
  set(s, {notify = 1})
  if s.mailbox then call('SADD', key.coming(s.mailbox), s.id) end
end

-- Messages that waited for the next turn end with this one, so it owes the steer that they asked for.
local function deny_next_turn(s)
  move_some(key.later(s.id), key.unread(s.id), unread_room)
  local left = call('LLEN', key.later(s.id))
  want_steer(s, s.next_turn == 'notify')
  set(s, {next_turn = false, denied = left > 0 and left})
end

-- Puts the messages that end with this turn in its transcript. Returns whether there was room for all.
local function read_last_messages(s)
  if s.denied then
    local left = s.denied - move_some(key.later(s.id), key.unread(s.id), unread_room, tonumber(s.denied))
    set(s, {denied = left > 0 and call('EXISTS', key.later(s.id)) == 1 and left})
  end
  read_unread(s)
  return not s.denied and call('EXISTS', key.unread(s.id)) == 0
end

local function count_live(s, change)
  touch(s.conversation, change)
  count_unsettled(s.queue, change)
  local parent = s.parent and session(s.parent)
  if parent then set(parent, {live = number(parent.live) + change}) end
end

local function new_session(id)
  loaded[id] = {id = id}
  return loaded[id]
end

-- Make a new session known, once its fields are set.
local function enroll(s)
  call('RPUSH', key.members(s.conversation), s.id)
  call('ZADD', key.recent, now, s.id)
  set(s, {indexed = s.indexed or ''})
  add_to_indexes(s)
  emit(s, {{
    type = 'created', label = s.label, preset = s.preset, parent = s.parent, forked_from = s.forked_from,
    forked_at = s.forked_at,
  }})
end

local function begin_turn(s, notify, is_new)
  note_beginning(s)
  set(s, {
    turn = number(s.turn) + 1, time_left = s.timeout, finish_reason = false, text = false, error = false,
    started = false, finished = false, steps = false, check = false, tried = false,
  })
  want_steer(s, notify)
  count_live(s, 1)
  if s.attempt_models then rest(s) else enqueue(s, is_new) end
end

-- For a message that has joined its unread ones.
local function wake_if_waiting(s)
  if s.status ~= 'waiting' or s.ask or s.stop then return end
  set(s, {steps = false})
  if s.attempt_models then rest(s) else enqueue(s) end
end

local function send_steer(s)
  local text = steer_text(s)
  if s.parent then
    call('RPUSH', key.unread(s.parent), cjson.encode({role = 'user', content = text}))
    return
  end
  local id = s.id .. '-' .. s.turn
  local last = call('ZRANGE', key.steers(s.mailbox), -1, -1, 'WITHSCORES')
  call('HSET', key.outbox(s.id), id, stored_steer(s, id, text))
  call('ZADD', key.steers(s.mailbox), number(last[2]) + 1, id)
  call('SREM', key.coming(s.mailbox), s.id)
  call('PUBLISH', channel.steers(s.mailbox), '')
end

-- Give every unanswered tool call a result, so that the transcript stays valid.
local function close_open_calls(s)
  if not s.open then return end
  for i, open in ipairs(cjson.decode(s.open)) do
    local text = 'Error: the turn ended before this call ran.'
    if i == 1 and s.begun then
      text = 'Error: the turn ended while this call ran. Its outcome is unknown; check before you repeat it.'
    end
    local result = {role = 'tool', tool_call_id = open.id, content = text, squad = {ok = false}}
    call('RPUSH', key.transcript(s.id), cjson.encode(result))
    emit(s, {{type = 'tool_result', name = open.name, ok = false, text = text}})
  end
  set(s, {open = false, begun = false})
end

local function settle(s)
  local parent = s.parent and session(s.parent)
  if parent and parent.attempt_models and attempts.is_hopeless(parent, s) then deny_next_turn(s) end
  local reason, next_turn = s.stop or 'completed', s.next_turn
  local status = (reason == 'completed' or reason == 'cancelled') and reason or 'failed'
  close_open_calls(s)
  if not read_last_messages(s) then return rest_later(s.id) end
  pause_timeout(s)
  leave_line(s)
  count('turns ' .. reason, 1)
  set(s, {finish_reason = reason, error = s.stop_error, finished = now})
  set_status(s, status)
  end_span(s)
  if s.notify then send_steer(s) end
  set(s, {
    stop = false, stop_error = false, notify = false, next_turn = false, lost = false, suspicion = false,
    died_in_tool = false, attempts = false, watched = false, mismatch = false, mismatches = false,
    failed_models = false, answer = false, unchecked = false, checks = false, check_failures = false,
  })
  count_live(s, -1)
  call('PUBLISH', channel.settled(s.id), '')
  call('PUBLISH', channel.endings(s.conversation), s.id)
  if parent and parent.attempt_models then attempts.ended(parent, s) end
  if move_all(key.later(s.id), key.unread(s.id)) then begin_turn(s, next_turn == 'notify') end
  if parent and parent.status == 'waiting' then rest(parent) end
end

-- Only here is it known that an answer is the last word, and so has to fit the output schema.
local function reject_answer(s)
  local MOST_MISMATCHES = 4
  local problem = 'does not fit the output schema: ' .. s.mismatch
  set(s, {mismatch = false, mismatches = number(s.mismatches) + 1, steps = number(s.steps) + 1})
  if s.mismatches == MOST_MISMATCHES then
    set(s, {stop = 'error', stop_error = 'After ' .. MOST_MISMATCHES .. ' tries, the answer ' .. problem})
    return settle(s)
  end
  local correction = 'Your answer ' .. problem .. '\nReply with the corrected JSON alone.'
  call('RPUSH', key.unread(s.id), cjson.encode({role = 'user', content = correction}))
  enqueue(s)
end

-- A session that is stopping waits only for the turns that it stopped, not for one that a message began since.
local function has_children_to_wait_for(s)
  if number(s.live) == 0 or not s.stop then return number(s.live) > 0 end
  local ids = children(s)
  -- The first are the first to settle.
  for i = #ids, 1, -1 do
    if glance(ids[i], 'stop').stop then return true end
  end
  return false
end

-- Decide what becomes of a session that has nothing to do itself: it has answered, or it must stop.
function rest(s)
  if s.ask and not s.stop then return end
  if s.ask then close_ask(s, 'cancelled') end
  detach(s)
  if s.attempt_models and not s.stop then
    local has_read_much = read_unread(s) > 0 and unread_room.bytes <= 0
    if has_read_much or call('EXISTS', key.unread(s.id)) == 1 then
      set_status(s, 'waiting')
      return rest_later(s.id)
    end
    attempts.advance(s)
  end
  if not s.stop and call('EXISTS', key.unread(s.id)) == 1 then
    enqueue(s)
  elseif has_children_to_wait_for(s) then
    set_status(s, 'waiting')
    set_waiting_clock(s)
  elseif s.mismatch and not s.stop then
    reject_answer(s)
  elseif s.unchecked and not s.stop then
    enqueue(s)
  else
    settle(s)
  end
end

-- Adds the subtree's ids to `marked`, children first.
local function mark(s, reason, error, marked)
  if not is_settled(s) and not s.stop then
    set(s, {stop = reason, stop_error = error})
  elseif reason == 'cancelled' then
    deny_next_turn(s)
  end
  for _, child in ipairs(children(s)) do
    local below = glance(child, 'finish_reason', 'stop', 'next_turn', 'denied', 'heard', 'mailbox')
    mark(below, 'cancelled', 'Cancelled, because its parent\'s turn ended.', marked)
  end
  marked[#marked + 1] = s.id
  return marked
end

local function let_stop(id)
  local s = glance(id, 'stop', 'owner', 'worker', 'attempt_models', 'finish_reason')
  if not (s and (s.stop or (s.attempt_models and not is_settled(s)))) then return end
  if s.owner then return call('PUBLISH', channel.stop(s.worker), '') end
  if settlements_left > 0 then
    settlements_left = settlements_left - 1
    return rest(session(id))
  end
  rest_later(id)
end

local function stop_more()
  while settlements_left > 0 do
    local id = call('RPOP', key.stopping)
    if not id then return end
    let_stop(id)
  end
  has_more_to_stop = call('EXISTS', key.stopping) == 1 or nil
end

-- Each session settles once its worker has let go and its children have settled,
-- so a settled status always means that the processes are gone.
local function stop(s, reason, error)
  for _, id in ipairs(mark(s, reason, error, {})) do let_stop(id) end
end

local function fail(s, reason, error)
  detach(s)
  if s.stop then rest(s) else stop(s, reason, error) end
end
