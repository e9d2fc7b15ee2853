-- Advertise a worker and renew its leases. Returns the tokens that it lost, and those that must stop.
even_when_full()
local until_ms = now + args.lease_ms
call('HSET', key.workers, args.worker, ARGV[2])
call('ZADD', key.alive, until_ms, args.worker)
for _, queue in ipairs(args.queues) do call('ZADD', key.served, 'GT', until_ms, queue) end

local lost, stopped = {}, {}
for _, lease in ipairs(args.leases) do
  local id = claimed_with(lease)
  local state = call('HMGET', key.session(id), 'owner', 'stop')
  if state[1] == lease.token then
    call('ZADD', key.leases, until_ms, id)
    if state[2] then stopped[#stopped + 1] = lease.token end
  else
    lost[#lost + 1] = lease.token
  end
end
return reply({lost = lost, stopped = stopped})
