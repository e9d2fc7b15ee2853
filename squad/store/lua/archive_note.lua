-- Keep what went wrong with a worker's use of the archive, or with `is_well` that nothing did. With `identity`, adopt
-- the archive that holds that marker, unless this Redis has one.
even_when_full()
if args.identity then call('HSETNX', key.archive, 'identity', args.identity) end
if args.problem then
  -- The worker takes no chores meanwhile, and without `served_until` would seem to be gone.
  call('HSET', key.archive, 'problem', args.problem, 'failed_at', now, 'served_until', now + args.claim_ms)
  count('archive_failures', 1)
elseif args.is_well then
  call('HDEL', key.archive, 'problem')
end
return reply({identity = call('HGET', key.archive, 'identity') or nil})
