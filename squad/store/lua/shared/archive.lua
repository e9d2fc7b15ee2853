-- What the archive's own scripts share. No other script is joined to this file. docs/archive.md has the whole picture.
--
-- A chore is a member of `key.chores`, and its score is when a worker should next look at it:
--   tree ROOT            archive that tree once it has rested, and remove what earlier tries left
--   fetch ROOT           bring that tree back, for a client that cannot reach the archive
--   blobs CONVERSATION   archive its blobs, since all of its trees are archived
--   purge FOLDER UNTIL   remove a deleted conversation's objects, and again at UNTIL, when no copy can be under way
--
-- `key.copy` has the `claim` of the worker that may archive the tree, the `name`, `parts` and `version` of its verified
-- copy, and the flag `returning` while that is being brought back.

-- A session's keys that go to the archive, and their types. The list of its children stays.
local ARCHIVED_KEYS = {
  {'session', 'hash'}, {'transcript', 'list'}, {'events', 'list'}, {'moments', 'list'}, {'layers', 'list'},
  {'unread', 'list'}, {'later', 'list'}, {'outbox', 'hash'}, {'edits', 'hash'}, {'applied', 'hash'},
  {'calls', 'set'}, {'always', 'set'}, {'patch', 'string'},
}

-- The fields that stay: what listings, totals and deletion read. A long one moves to the summary, so they are read
-- through `session` or `glance`.
local STUB = {
  'id', 'conversation', 'parent', 'root', 'label', 'preset', 'model', 'queue', 'status', 'finish_reason', 'turn',
  'created', 'started', 'finished', 'requests', 'input_tokens', 'output_tokens', 'cached_tokens', 'nanodollars',
  'unpriced', 'indexed', 'mailbox', 'past', 'winner', 'asked',
}

-- These may change while it is archived, so they stay in its hash and are not copied.
local CHANGING = {'max_steps', 'span', 'ended_spans'}

local function field_of(id, field)
  return call('HGET', key.session(id), field)
end

-- The ids, with the root's first.
local function tree_of(root)
  local ids = {root}
  for _, id in ipairs(ids) do
    for _, child in ipairs(call('LRANGE', key.children(id), 0, -1)) do ids[#ids + 1] = child end
  end
  return ids
end

-- A digest of all that can change in a settled tree, and when it settled. Nothing, unless all of it has.
-- A list grows only in a turn. An acknowledged steer changes nothing, since it is not brought back.
local function version_of(ids)
  local facts, latest = {}, 0
  for _, id in ipairs(ids) do
    local reason, finished, turn = unpack(call('HMGET', key.session(id), 'finish_reason', 'finished', 'turn'))
    if not reason then return end
    latest = math.max(latest, number(finished))
    local applied = #table.concat(call('HGETALL', key.applied(id)))
    facts[#facts + 1] = table.concat({id, turn, #call('HKEYS', key.edits(id)), applied}, ' ')
  end
  return string.sub(redis.sha1hex(table.concat(facts, ' ')), 1, 16), latest
end

-- How long a tree that was brought back stays, and how soon one that could not leave is looked at again.
local function short_while()
  return math.min(math.max(number(call('HGET', key.archive, 'after')), 1000), 30000)
end

-- Whether all of the conversation is in the archive, and none of it on its way back.
local function is_all_archived(conversation)
  local archived = number(call('HGET', key.conversation(conversation), 'archived'))
  return archived > 0 and archived == call('LLEN', key.members(conversation))
end

local function prolong(chore)
  local ends = now + chore.claim_ms
  call('ZADD', key.chores, ends, chore.name)
  if chore.conversation then call('HSET', key.conversation(chore.conversation), 'copying_until', ends) end
end

-- The fence. A worker that has lost its chore may have written objects since the last tidying, so another is due.
local function holds(chore)
  even_when_full()
  local id = chore.conversation
  if is_being_deleted(id) or call('HGET', key.conversation(id), 'folder') ~= chore.folder then
    call('ZADD', key.chores, 0, string.format('purge %s %.0f', chore.folder, now))
    return false
  end
  if chore.root and call('HGET', key.copy(chore.root), 'claim') ~= chore.token then
    call('ZADD', key.chores, 'NX', now, chore.name)
    return false
  end
  return true
end
