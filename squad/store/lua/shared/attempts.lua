-- A session of attempts. No worker claims it: the scripts that change it, or settle one of its attempts, move it on.
-- Its transcript holds only what it was told, and each attempt knows how much of that it has `heard`.

-- Most attempts have heard the same, so a long message is read once for all of them.
local latest_news = {}

-- Of a backlog it gives the beginning, which uses up a script's room, so that the rest follows.
local function news_for(s, attempt)
  local range = s.id .. ' ' .. number(attempt.heard) .. ' ' .. call('LLEN', key.transcript(s.id))
  if latest_news.range ~= range then
    local messages, bytes = {}, 0
    while bytes < MESSAGE_BYTES do
      local message = call('LINDEX', key.transcript(s.id), number(attempt.heard) + #messages)
      if not message then break end
      messages[#messages + 1], bytes = message, bytes + weight(message)
    end
    latest_news = {range = range, messages = messages}
  end
  return latest_news.messages
end

-- Pass on what the attempt has not heard yet, and count it against `room`. That begins a turn if it is settled.
local function tell_attempt(s, attempt, room, is_new)
  local news = news_for(s, attempt)
  if #news == 0 then return end
  local list = not attempt.turn and key.transcript or attempt.stop and key.later or key.unread
  for _, message in ipairs(news) do
    call('RPUSH', list(attempt.id), message)
    room.bytes = room.bytes - weight(message)
  end
  set(attempt, {
    heard = number(attempt.heard) + #news, max_steps = s.max_steps, watched = s.watched == 'tree' and 'tree' or nil,
  })
  if not attempt.turn then
    enroll(attempt)
    begin_turn(attempt, false, is_new)
  elseif is_settled(attempt) then
    begin_turn(attempt, false)
  else
    wake_if_waiting(attempt)
  end
end

-- It takes its parent's place in the tree, so attempts use up none of the depth of delegation.
local function new_attempt(s, ordinal, model)
  local id = string.format('%.14s%02d', redis.sha1hex(s.id), ordinal)
  local attempt = new_session(id)
  set(attempt, {
    id = id, conversation = s.conversation, parent = s.id, root = s.root, depth = s.depth, created = now,
    label = 'attempt ' .. ordinal, preset = s.preset, model = model, spec = s.spec, files = s.files, queue = s.queue,
    budgets = s.budgets, streams = s.streams, priority = s.priority,
  })
  call('RPUSH', key.children(s.id), id)
  return attempt
end

local function try_more(s, room)
  local models, begun = cjson.decode(s.attempt_models), children(s)
  while number(s.live) < number(s.at_once) and number(s.tried) < #models and room.bytes > 0 do
    local ordinal = number(s.tried) + 1
    set(s, {tried = ordinal})
    local attempt = begun[ordinal] and session(begun[ordinal]) or new_attempt(s, ordinal, models[ordinal])
    tell_attempt(s, attempt, room, not s.parent and not s.started)
  end
end

local function named(attempt)
  return attempt.label .. ' (' .. attempt.model .. ', session ' .. attempt.id .. ')'
end

local function give_up(s)
  local reasons, lines = {}, {'No attempt passed its check.'}
  for _, id in ipairs(children(s)) do
    local attempt = glance(id, 'label', 'model', 'finish_reason', 'error')
    reasons[attempt.finish_reason] = true
    lines[#lines + 1] = named(attempt) .. ': ' .. string.match(attempt.error or 'It passed too late.', '^[^\n]*')
  end
  local first = next(reasons)
  local shared = first ~= 'completed' and not next(reasons, first) and first
  local reason = shared or (reasons.budget and 'budget') or (reasons.check and 'check') or 'error'
  set(s, {stop = reason, stop_error = table.concat(lines, '\n')})
end

-- A copy, so that a message straight to the winner cannot change what this session completed with.
local function adopt(s, winner)
  set(s, {
    winner = winner.id, model = winner.model, text = winner.text or false, output = winner.output or false,
    check = winner.check or false, tree = winner.tree or false, changes = winner.changes or false,
    patch_chain = winner.patch_chain or false,
  })
  for _, layer in ipairs(call('LRANGE', key.layers(winner.id), call('LLEN', key.layers(s.id)), -1)) do
    call('RPUSH', key.layers(s.id), layer)
  end
  local plain_patch = call('GET', key.patch(winner.id))
  if plain_patch then call('SET', key.patch(s.id), plain_patch) else call('UNLINK', key.patch(s.id)) end
end

-- Hand out its messages and start the attempts that are due. If nothing is left to wait for, say how it ends.
function attempts.advance(s)
  local winner, room = s.winner and session(s.winner), {bytes = MESSAGE_BYTES}
  -- It may have won before its turn came to be told, so what counts is what it has not heard.
  if winner and #news_for(s, winner) > 0 then set(s, {time_left = s.time_left or s.timeout}) end
  for _, id in ipairs(winner and {winner.id} or children(s)) do
    local listens = winner or not is_settled(glance(id, 'finish_reason'))
    if listens and room.bytes > 0 then tell_attempt(s, session(id), room) end
  end
  if not winner then try_more(s, room) end
  if room.bytes <= 0 then rest_later(s.id) end
  if number(s.live) > 0 then return end
  if not winner then return give_up(s) end
  if winner.status ~= 'completed' then set(s, {stop = winner.finish_reason, stop_error = winner.error}) end
end

local function is_open(s)
  return not is_settled(s) and not s.winner and not s.stop
end

-- Whether the attempt's end ends them all, because its check could not start.
function attempts.is_hopeless(s, attempt)
  local reason = attempt.finish_reason or attempt.stop
  return is_open(s) and reason == 'check' and not cjson.decode(attempt.check).could_start
end

-- The others have the same check, so paying for them would be in vain.
local function abandon(s, attempt)
  set(s, {check = attempt.check})
  local headline = 'The attempts were stopped, because their check cannot start.\n'
  stop(s, 'check', headline .. named(attempt) .. ': ' .. attempt.error)
end

-- The first attempt to complete wins, in the script that settles it, so there is never a second.
function attempts.ended(s, attempt)
  if is_settled(s) then return end
  if attempts.is_hopeless(s, attempt) then return abandon(s, attempt) end
  local wins = is_open(s) and attempt.status == 'completed'
  if wins or s.winner == attempt.id then adopt(s, attempt) end
  if not wins then return end
  -- The time that the others take to stop cannot undo the win.
  pause_timeout(s)
  set(s, {time_left = false})
  for _, id in ipairs(children(s)) do
    if id ~= attempt.id then stop(session(id), 'cancelled', 'Cancelled, because ' .. attempt.label .. ' passed.') end
  end
end

-- Its timeout runs from the first claim of an attempt, so that a backlog does not use it up.
function attempts.claimed(s)
  if is_settled(s) or s.started then return end
  set(s, {started = now})
  set_waiting_clock(s)
end
