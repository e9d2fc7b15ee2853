-- Wake what nothing else will, a batch at a time. Returns the conversations that are due for deletion.
local BATCH = 200
local more = false
even_when_full()

local function each_due(zset, moment, action)
  local ids = due(zset, moment, BATCH)
  more = more or #ids == BATCH
  for _, id in ipairs(ids) do
    -- An earlier action in this batch may have moved it.
    if call('ZREM', zset, id) == 1 and session(id) then action(session(id)) end
  end
end

local function recover(s)
  set(s, {lost = (s.lost or '') .. ' ' .. s.worker, suspicion = number(s.suspicion) + 1})
  if s.begun then set(s, {died_in_tool = 1}) end
  count('recoveries', 1)
  add_span_event(s, 'squad.recovered', {['squad.lost_worker'] = s.worker})
  if s.stop then return rest(s) end
  emit(s, {{type = 'notice', kind = 'recovered', text = 'Its worker fell silent. Resuming from the last step.'}})
  enqueue(s)
end

local function time_out(s)
  if not s.stop then stop(s, 'timeout', 'It ran past its timeout of ' .. s.timeout / 1000 .. ' s.') end
end

-- A wake-up has vanished if the lane has no messages left, or if later ones overtook it a whole lease ago.
-- Neither is true of one that merely waits in a deep backlog, so a backlog is never multiplied.
local function resend_vanished(lane)
  local queued, progress = key.queued(lane), read_hash(key.lane(lane))
  if call('EXISTS', queued, key.broker(lane)) == 0 then
    call('SREM', key.lanes, lane)
    call('DEL', key.lane(lane))
  elseif call('LLEN', key.broker(lane)) == 0 then
    each_due(queued, now - args.lease_ms, enqueue)
  elseif now - number(progress.marked_at) >= args.lease_ms then
    each_due(queued, number(progress.mark) - 1, enqueue)
    if not more then call('HSET', key.lane(lane), 'mark', number(progress.reached), 'marked_at', now) end
  end
end

if args.recover then each_due(key.leases, now, recover) end
each_due(key.deadlines, now, time_out)
each_due(key.asks, now, expire_ask)
each_due(key.delayed, now, enqueue)
for _, lane in ipairs(call('SMEMBERS', key.lanes)) do resend_vanished(lane) end

for _, worker in ipairs(due(key.alive, now, BATCH)) do
  call('ZREM', key.alive, worker)
  call('HDEL', key.workers, worker)
  call('HDEL', key.suspects, worker)
end
discard_abandoned_uploads()
call('ZREMRANGEBYSCORE', key.served, '-inf', now)
call('ZREMRANGEBYSCORE', key.pauses, '-inf', now)
return reply({more = more, expired = due(key.expiry, now, 20)})
