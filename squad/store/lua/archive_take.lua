-- Hand a worker up to `count` chores that are due. Each is its own for `claim_ms`.
local MOST_ROOTS, MOST_CHORES, MOST_SESSIONS = 200, 50, 200
even_when_full()
local state = read_hash(key.archive)
if number(state.served_until) < now + args.claim_ms / 2 or number(state.after) ~= args.after_ms then
  call('HSET', key.archive, 'served_until', now + args.claim_ms, 'after', args.after_ms)
end
if not is_migrated() then return reply({chores = {}}) end

-- Walking the index finds every tree once, also those from before there was an archive. Earlier formats did not note
-- their forks, so no chore is handed out until the walk has caught up.
local this_moment = string.format('(%0' .. TIME_DIGITS .. '.0f', now)
local walked = '(' .. (state.walked or '')
local places = call('ZRANGE', key.index('roots'), walked, this_moment, 'BYLEX', 'LIMIT', 0, MOST_ROOTS)
for _, at in ipairs(places) do
  local root = string.sub(at, TIME_DIGITS + 1)
  if not field_of(root, 'archived') then
    note_fork({id = root, past = field_of(root, 'past')}, 'SADD')
    call('ZADD', key.chores, 'NX', string.sub(at, 1, TIME_DIGITS) + args.after_ms, 'tree ' .. root)
  end
end
if #places > 0 then call('HSET', key.archive, 'walked', places[#places]) end
if #places == MOST_ROOTS then return reply({chores = {}, more = true}) end

local function folder_of(conversation)
  local fresh = string.sub(redis.sha1hex(args.token .. conversation), 1, 20)
  call('HSETNX', key.conversation(conversation), 'folder', fresh)
  return call('HGET', key.conversation(conversation), 'folder')
end

-- Each fills in a chore and returns true, or returns when to look again, or nothing if the chore is void.
local prepare, looked_at = {}, 0

function prepare.tree(chore, root)
  local conversation = (glance(root, 'conversation') or {}).conversation
  if not conversation or is_being_deleted(conversation) then return end
  local ids, copy = tree_of(root), read_hash(key.copy(root))
  looked_at = looked_at + #ids
  if not field_of(root, 'archived') then
    local version, settled_at = version_of(ids)
    if not version then return now + math.max(args.after_ms, short_while()) end
    if version ~= copy.version and settled_at + args.after_ms > now then return settled_at + args.after_ms end
    if call('EXISTS', key.forks(root)) == 1 then return now + short_while() end
    chore.version = version
  end
  call('HSET', key.copy(root), 'claim', args.token)
  chore.root, chore.sessions, chore.conversation, chore.folder = root, ids, conversation, folder_of(conversation)
  chore.copy = copy.name and {name = copy.name, parts = number(copy.parts), version = copy.version}
  return true
end

function prepare.fetch(chore, root)
  chore.root = root
  return true
end

function prepare.blobs(chore, conversation)
  if not is_all_archived(conversation) or is_being_deleted(conversation) then return end
  chore.conversation, chore.folder = conversation, folder_of(conversation)
  return true
end

function prepare.purge(chore, subject)
  local folder, last = string.match(subject, '^(%S+) (%d+)$')
  chore.folder, chore.again = folder, tonumber(last) > now and tonumber(last) or nil
  return true
end

local chores, names = {}, due(key.chores, now, MOST_CHORES)
for _, name in ipairs(names) do
  if #chores == args.count or looked_at > MOST_SESSIONS then break end
  local kind, subject = string.match(name, '^(%S+) (.*)$')
  local chore = {name = name, kind = kind, token = args.token, claim_ms = args.claim_ms}
  local outcome = prepare[kind](chore, subject)
  if outcome == true then
    prolong(chore)
    chores[#chores + 1] = chore
  elseif outcome then
    call('ZADD', key.chores, outcome, name)
  else
    call('ZREM', key.chores, name)
  end
end
return reply({chores = chores, more = #names > 0})
