-- Delete one batch of a settled conversation. Once begun, the sweeper finishes it if the caller does not.
local BATCH, PIECES = 20, 32
local id = args.conversation
local name = key.conversation(id)
if call('EXISTS', name) == 0 then return reply() end
if args.only_expired and (tonumber(call('ZSCORE', key.expiry, id)) or math.huge) > now then return reply() end
local live = number(call('HGET', name, 'live'))
if live > 0 then return refuse('live', live) end

even_when_full()
call('HSET', name, 'deleting', 1)
call('ZADD', key.expiry, 0, id)

local function remove(member, mailbox)
  for _, steer in ipairs(call('HKEYS', key.outbox(member))) do
    call('ZREM', key.steers(mailbox), steer)
    call('ZREM', key.taken(mailbox), steer)
  end
  local edit = call('HGET', key.edits(member), 'open')
  if edit then call('SREM', key.editing(cjson.decode(edit).root), member) end
  call('ZREM', key.recent, member)
  remove_from_indexes(member)
  call('ZREM', key.chores, 'tree ' .. member, 'fetch ' .. member)
  call('UNLINK', key.summary(member), key.copy(member), key.forks(member))
  call('UNLINK', key.session(member), key.transcript(member), key.unread(member), key.later(member),
    key.calls(member), key.children(member), key.outbox(member), key.events(member), key.layers(member),
    key.edits(member), key.patch(member), key.applied(member), key.always(member), key.moments(member))
end

local is_early
for _, member in ipairs(call('RPOP', key.members(id), BATCH) or {}) do
  local s = glance(member, 'mailbox', 'span', 'ended_spans') or {id = member}
  if not may_free_transcript(member) then
    call('RPUSH', key.members(id), member)
  elseif drop_spans(s) then
    remove(member, s.mailbox)
  else
    call('LPUSH', key.members(id), member)
    is_early = true
  end
end
for _, retry in ipairs(call('SPOP', key.retry_keys(id), 5 * BATCH)) do
  -- Another conversation may have taken the key over since this deletion began.
  if not first_call({key = retry}) then call('HDEL', key.retries, retry) end
end
if call('EXISTS', key.members(id), key.retry_keys(id)) > 0 then return reply({more = true, early = is_early}) end

local pieces = 0
while pieces < PIECES do
  local upload = call('SPOP', key.pieced(id))
  if not upload then break end
  pieces = pieces + #call('HKEYS', key.pieces(upload)) + 1
  call('UNLINK', key.pieces(upload))
end
if call('EXISTS', key.pieced(id)) == 1 then return reply({more = true}) end

local folder, copying_until = unpack(call('HMGET', name, 'folder', 'copying_until'))
if folder then
  call('ZREM', key.chores, 'blobs ' .. id)
  call('ZADD', key.chores, now, string.format('purge %s %.0f', folder, number(copying_until)))
end
call('UNLINK', name, key.handoffs(id), key.paths(id), key.blobs(id), key.budgets(id), key.waits('conversation:' .. id))
call('ZREM', key.expiry, id)
-- Wake-ups carry labels. In a queue with no queued session they are all stale, and no worker may ever take them.
for _, lane in ipairs(call('SMEMBERS', key.lanes)) do
  if not has_queued(queue_of(lane)) then
    call('SREM', key.lanes, lane)
    call('UNLINK', key.lane(lane), key.broker(lane))
  end
end
return reply({folder = folder or nil})
