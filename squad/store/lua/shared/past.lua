-- A fork's lists hold only what it added. It reads the rest from those of the sessions that it came from, which only
-- ever grow, and which are in its conversation and so are deleted with it.

-- Whose lists hold the session's history, oldest first, and how many `messages` and `layers` of each belong to it.
local function stretches(s)
  local all = s.past and cjson.decode(s.past) or {}
  all[#all + 1] = {session = s.id}
  return all
end

-- A tree stays out of the archive while a fork in Redis reads its lists. `command` is SADD or SREM.
local function note_fork(s, command)
  for _, stretch in ipairs(stretches(s)) do
    local root = stretch.session ~= s.id and call('HGET', key.session(stretch.session), 'root')
    if root then call(command, key.forks(root), s.id) end
  end
end

-- All of them, without `most`.
local function first_items(list, most)
  return most == 0 and {} or call('LRANGE', list, 0, (most or 0) - 1)
end

local function whole_list(s, list, counted)
  if not s.past then return first_items(list(s.id)) end
  local items = {}
  for _, stretch in ipairs(stretches(s)) do
    for _, item in ipairs(first_items(list(stretch.session), stretch[counted])) do items[#items + 1] = item end
  end
  return items
end

local function all_layers(s)
  return whole_list(s, key.layers, 'layers')
end

local function transcript_length(s)
  return number(s.past_length) + call('LLEN', key.transcript(s.id))
end

-- As it is stored, which for a reply or a tool's result may be compressed: see packing.py.
local function message_at(s, position)
  for _, stretch in ipairs(stretches(s)) do
    if position < (stretch.messages or math.huge) then
      return call('LINDEX', key.transcript(stretch.session), position)
    end
    position = position - stretch.messages
  end
end

local function is_plain(message)
  return string.sub(message, 1, 1) == '{'
end

-- A page of the messages from `first` to just before `last`. It ends early, since Redis serves nobody else meanwhile.
local function messages_between(s, first, last)
  -- Redis finds each message by walking along the list, so a page of a very long one has fewer.
  local MOST_MESSAGES, MOST_BYTES, LONGEST_WALK = 500, 1024 * 1024, 500000
  local messages, bytes, start = {}, 0, 0
  last = math.min(last, first + MOST_MESSAGES, first + math.ceil(LONGEST_WALK / (first + 1)))
  for _, stretch in ipairs(stretches(s)) do
    local list, finish = key.transcript(stretch.session), start + (stretch.messages or math.huge)
    for position = math.max(first, start), math.min(last, finish) - 1 do
      messages[#messages + 1] = call('LINDEX', list, position - start)
      bytes = bytes + #messages[#messages]
      if bytes > MOST_BYTES then return messages end
    end
    start = finish
  end
  return messages
end

-- Adds the transcript's `length` to the result. The raw values are its first page from `first` on.
local function reply_with_messages(result, s, first)
  result.length = transcript_length(s)
  return reply(result, messages_between(s, first, result.length))
end

-- Keep what a fork from here on must know, and the transcript does not say.
local function note_moment(s, moment)
  moment.at = transcript_length(s)
  call('RPUSH', key.moments(s.id), cjson.encode(moment))
end

-- The patch that formats 1 and 2 `stored`, if any. A fork that began with a patch stored a JSON list, in which a part
-- that was still the same is a range of that patch.
local function whole_patch(s, stored)
  if not s.past_patch then return stored or '' end
  local first = call('HGET', key.blobs(s.conversation), s.past_patch)
  if not stored then return first end
  local parts = cjson.decode(stored)
  for i, part in ipairs(parts) do
    if type(part) == 'table' then parts[i] = string.sub(first, part[1], part[2]) end
  end
  return table.concat(parts)
end

-- `messages` are the first of its own, one on each line.
local function begin_fork(s, fork, messages)
  set(s, {
    forked_from = fork.original, forked_at = fork.step, past = fork.past, past_length = fork.length,
    system = fork.system or false, compaction = fork.compaction or false, model_since = fork.model_since,
    tree = fork.tree or false, fork_note = fork.note_for_later or false, protected = fork.protected or false,
  })
  local first = 1
  while first <= #messages do
    local after = string.find(messages, '\n', first, true) or #messages + 1
    call('RPUSH', key.transcript(s.id), string.sub(messages, first, after - 1))
    first = after + 1
  end
end
