-- The indexes that find.lua searches. Each is a sorted set of places (see `place`), all with the score 0.

local STATUSES = {'queued', 'running', 'waiting', 'completed', 'failed', 'cancelled'}

local function indexes_of(s)
  local names = {'conversation:' .. s.conversation, 'preset:' .. s.preset, 'label:' .. s.label}
  if s.status then names[#names + 1] = 'status:' .. s.status end
  if not s.parent then names[#names + 1] = 'roots' end
  if s.indexed == 'fingerprint' then return names end
  for digest in string.gmatch(s.indexed, '%S+') do names[#names + 1] = 'metadata:' .. digest end
  return names
end

local function add_to_indexes(s)
  for _, name in ipairs(indexes_of(s)) do call('ZADD', key.index(name), 0, place(s)) end
end

local function remove_from_indexes(id)
  local s = glance(id, 'indexed', 'created', 'conversation', 'preset', 'label', 'status', 'parent') or {}
  for _, name in ipairs(s.indexed and indexes_of(s) or {}) do call('ZREM', key.index(name), place(s)) end
  if s.indexed ~= 'fingerprint' then return end
  for _, member in ipairs(call('ZRANGE', key.fingerprints, '[' .. place(s), '(' .. place(s) .. '0', 'BYLEX')) do
    call('ZREM', key.fingerprints, member)
  end
end

-- False while some session that format 1 stored is in no index.
local function is_migrated()
  local indexed = 0
  for _, status in ipairs(STATUSES) do indexed = indexed + call('ZCARD', key.index('status:' .. status)) end
  return indexed == call('ZCARD', key.recent)
end
