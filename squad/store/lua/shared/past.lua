-- A fork's lists hold only what it added. It reads the rest from those of the sessions that it came from, which only
-- ever grow, and which are in its conversation and so are deleted with it.

-- Whose lists hold the session's history, oldest first, and how many `messages` and `layers` of each belong to it.
local function stretches(s)
  local all = s.past and cjson.decode(s.past) or {}
  all[#all + 1] = {session = s.id}
  return all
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

local function whole_transcript(s)
  return whole_list(s, key.transcript, 'messages')
end

local function all_layers(s)
  return whole_list(s, key.layers, 'layers')
end

local function transcript_length(s)
  return number(s.past_length) + call('LLEN', key.transcript(s.id))
end

local function message_at(s, position)
  for _, stretch in ipairs(stretches(s)) do
    if position < (stretch.messages or math.huge) then
      return call('LINDEX', key.transcript(stretch.session), position)
    end
    position = position - stretch.messages
  end
end

-- Keep what a fork from here on must know, and the transcript does not say.
local function note_moment(s, moment)
  moment.at = transcript_length(s)
  call('RPUSH', key.moments(s.id), cjson.encode(moment))
end

local function patch_of(s)
  return call('GET', key.patch(s.id)) or s.past_patch and call('HGET', key.blobs(s.conversation), s.past_patch) or ''
end

-- `messages` are the first of its own, one on each line.
local function begin_fork(s, fork, messages)
  set(s, {
    forked_from = fork.original, forked_at = fork.step, past = fork.past, past_length = fork.length,
    system = fork.system or false, compaction = fork.compaction or false, model_since = fork.model_since,
    tree = fork.tree or false, fork_note = fork.note_for_later or false, protected = fork.protected or false,
  })
  for message in string.gmatch(messages, '[^\n]+') do call('RPUSH', key.transcript(s.id), message) end
end
