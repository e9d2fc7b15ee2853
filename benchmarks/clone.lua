-- Copy a settled top-level session, the only one of its conversation, into a new conversation `count` times.
-- The copies are in no index, like those of format 1, until the store is migrated.
local session, conversation, new_conversation, count = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])

local function copy(old, new)
  for _, name in ipairs(KEYS) do
    if string.sub(name, -#old) == old then redis.call('COPY', name, string.sub(name, 1, -#old - 1) .. new) end
  end
end

local members = 'squad:members:' .. new_conversation
copy(conversation, new_conversation)
redis.call('DEL', members, 'squad:index:conversation:' .. new_conversation)
redis.call('ZADD', 'squad:expiry', redis.call('ZSCORE', 'squad:expiry', conversation), new_conversation)
for number = 1, count do
  local id = string.sub(redis.sha1hex(new_conversation .. ' ' .. number), 1, #session)
  copy(session, id)
  redis.call('HSET', 'squad:session:' .. id, 'id', id, 'root', id, 'conversation', new_conversation)
  redis.call('HDEL', 'squad:session:' .. id, 'indexed')
  redis.call('RPUSH', members, id)
  redis.call('ZADD', 'squad:recent', redis.call('ZSCORE', 'squad:recent', session), id)
end
