-- Have a worker bring a tree back. Says whether one is there to do so, and what has gone wrong `since` the first call.
if not field_of(args.root, 'archived') then return reply({over = true}) end
local state = read_hash(key.archive)
if number(state.served_until) < now then return reply({unserved = true}) end
if args.since and state.problem and number(state.failed_at) >= args.since then
  return reply({problem = state.problem})
end
call('ZADD', key.chores, 'NX', 0, 'fetch ' .. args.root)
return reply({since = args.since or now})
