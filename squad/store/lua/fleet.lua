-- The live workers, and the work that there is for them.
local workers, lanes = {}, {}
for i, worker in ipairs(call('ZRANGEBYSCORE', key.alive, now, '+inf')) do
  workers[i] = call('HGET', key.workers, worker)
end
for _, lane in ipairs(call('SMEMBERS', key.lanes)) do
  local oldest = call('ZRANGE', key.queued(lane), 0, 0, 'WITHSCORES')[2]
  lanes[lane] = {depth = call('ZCARD', key.queued(lane)), age_ms = now - (oldest or now)}
end
return reply({
  lanes = lanes, unsettled = read_hash(key.unsettled), running = call('ZCARD', key.leases),
  delayed = call('ZCARD', key.delayed), counters = read_hash(key.counters), format = stored_format,
}, workers)
