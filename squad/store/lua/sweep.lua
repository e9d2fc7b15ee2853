-- Wake what nothing else will, a batch at a time. Returns the conversations that are due for deletion.
local BATCH = 40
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

-- Wake-ups for `wanted` of a queue's sessions, from the one that has `skipped` before it in the two lanes.
local function wake_again(queue, skipped, wanted)
  for _, lane in ipairs({lanes_of(queue)}) do
    local ids = wanted > 0 and call('ZRANGE', key.queued(lane), skipped, skipped + wanted - 1) or {}
    for _, id in ipairs(ids) do wakes[#wakes + 1] = wake_up(session(id)) end
    skipped, wanted = math.max(skipped - call('ZCARD', key.queued(lane)), 0), wanted - #ids
  end
end

-- Any wake-up serves any session, so only their number matters. Some are always on their way into Celery's lists
-- or out of them, but those that a queue has lacked for a whole lease have vanished. A backlog is never multiplied.
local function replace_vanished(queue)
  local shares, queued, messages, latest = key.shares(queue), 0, 0, 0
  for _, lane in ipairs({lanes_of(queue)}) do
    queued, messages = queued + call('ZCARD', key.queued(lane)), messages + call('LLEN', key.broker(lane))
    latest = math.max(latest, number(call('ZRANGE', key.queued(lane), -1, -1, 'WITHSCORES')[2]))
  end
  if messages >= queued then return call('HDEL', shares, 'lacks', 'lacks_since') end
  local least, since = unpack(call('HMGET', shares, 'lacks', 'lacks_since'))
  local lacks = math.min(queued - messages, tonumber(least) or math.huge)
  since = tonumber(since) or (messages == 0 and latest or now)
  if now - since >= args.lease_ms then
    wake_again(queue, queued - lacks, math.min(lacks, BATCH))
    lacks = lacks - BATCH
    more = more or lacks > 0
  end
  if lacks > 0 then return call('HSET', shares, 'lacks', lacks, 'lacks_since', since) end
  call('HDEL', shares, 'lacks')
  call('HSET', shares, 'lacks_since', now)
end

-- The queues of the lanes in use. The other lanes are forgotten.
local function queues_in_use()
  local queues = {}
  for _, lane in ipairs(call('SMEMBERS', key.lanes)) do
    if call('EXISTS', key.queued(lane), key.broker(lane)) > 0 then
      queues[queue_of(lane)] = true
    else
      call('SREM', key.lanes, lane)
      call('DEL', key.lane(lane))
    end
  end
  return queues
end

-- Before anything is queued here, since its wake-up would be counted as lacking.
for queue in pairs(queues_in_use()) do replace_vanished(queue) end
if args.recover then each_due(key.leases, now, recover) end
each_due(key.deadlines, now, time_out)
each_due(key.asks, now, expire_ask)
each_due(key.delayed, now, enqueue)

for _, worker in ipairs(due(key.alive, now, BATCH)) do
  call('ZREM', key.alive, worker)
  call('HDEL', key.workers, worker)
  call('HDEL', key.suspects, worker)
end
stop_more()
discard_abandoned_uploads()
call('ZREMRANGEBYSCORE', key.served, '-inf', now)
call('ZREMRANGEBYSCORE', key.pauses, '-inf', now)
return reply({more = more, expired = due(key.expiry, now, 20)})
