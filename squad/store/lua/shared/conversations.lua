-- A conversation's lifetime, and what it owns.

local function is_being_deleted(conversation)
  return call('HEXISTS', key.conversation(conversation), 'deleting') == 1
end

-- Note activity, and `change` in the number of unsettled sessions. Only a settled conversation expires.
local function touch(conversation, change)
  local name = key.conversation(conversation)
  if call('HINCRBY', name, 'live', change or 0) > 0 then
    call('ZREM', key.expiry, conversation)
  else
    call('ZADD', key.expiry, now + number(call('HGET', name, 'retention')), conversation)
  end
end

local function open_conversation(terms)
  local name = key.conversation(terms.id)
  if call('EXISTS', name) == 0 then call('HSET', name, 'requests', 0, 'tokens', 0, 'nanodollars', 0) end
  call(terms.retention and 'HSET' or 'HSETNX', name, 'retention', terms.retention or DEFAULT_RETENTION)
  if terms.budget then limit_budget(terms.id, 'conversation', terms.budget) end
end

-- `digests` name the packed values from ARGV[first] on.
local function put_blobs(conversation, digests, first)
  for i, digest in ipairs(digests) do
    local packed = ARGV[first + i - 1]
    if call('HSETNX', key.blobs(conversation), digest, packed) == 1 then keep_value(conversation, packed) end
  end
end

-- A session that callers may still see and change: of `conversation`, if one is given.
local function known(id, conversation)
  local s = session(id)
  return s and (not conversation or s.conversation == conversation) and not is_being_deleted(s.conversation) and s
end

-- The same, with all that it has stored. If that is in the archive, the script ends here, and connection.py runs it
-- again once the tree is back. So this comes before the first write.
local function visible(id, conversation)
  local s = known(id, conversation)
  if s and s.archived then error('squad-archived ' .. s.root .. ' ') end
  return s
end

-- What a producer's idempotency key was first used for.
local function first_call(retry)
  local first = retry and call('HGET', key.retries, retry.key)
  first = first and cjson.decode(first)
  return first and not is_being_deleted(first.conversation) and first
end

local function remember_call(retry, s)
  if not retry then return end
  call('HSET', key.retries, retry.key, cjson.encode({
    fingerprint = retry.fingerprint, session = s.id, conversation = s.conversation,
  }))
  call('SADD', key.retry_keys(s.conversation), retry.key)
end

-- An agent acts through its lease, and only while its turn goes on. Returns the agent, or why not.
local function acting_agent(actor)
  local agent = owned(actor)
  if not agent then return nil, 'fenced' end
  if agent.stop then return nil, 'stopped' end
  return agent
end

-- Whether the agent's tool call at this place in its transcript has had its effect. If not, it has now.
local function is_replay(agent, actor)
  if tonumber(agent.acted) == actor.position then return true end
  set(agent, {acted = actor.position})
  return false
end
