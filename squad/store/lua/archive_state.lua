-- How the archive is doing, for the doctor and the metrics. Given a `root`, also which copy of it counts.
local state = read_hash(key.archive)
local oldest = call('ZRANGEBYSCORE', key.chores, '(0', now, 'WITHSCORES', 'LIMIT', 0, 1)[2]
return reply({
  identity = state.identity, problem = state.problem, is_served = number(state.served_until) >= now,
  lag_ms = now - (oldest or now),
  copy = args.root and known(args.root) and call('HGET', key.copy(args.root), 'name') or nil,
})
