-- Take the lease on a queued session. Any wake-up will do, so a repeated or stale one is harmless.
local SUSPECT_AFTER, FAIL_AFTER = 2, 4

-- Workers that lost this turn since its last checkpoint and have not been heard from again.
-- One that was only frozen, or cut off from Redis, is alive by now and is not held against the turn.
local function count_deaths(s)
  local dead, revived = {}, 0
  for worker in string.gmatch(s.lost or '', '%S+') do
    if number(call('ZSCORE', key.alive, worker)) > now then revived = revived + 1 else dead[#dead + 1] = worker end
  end
  if revived > 0 then set(s, {lost = table.concat(dead, ' '), suspicion = number(s.suspicion) - revived}) end
  return #dead
end

local function is_suspect(s)
  return s and number(s.suspicion) >= SUSPECT_AFTER
end

local function take(s)
  local deaths = count_deaths(s)
  if deaths >= FAIL_AFTER then
    return fail(s, 'error', 'The worker died ' .. deaths .. ' times in a row while it ran this turn, so squad ' ..
      'gave it up. Look in the workers\' logs for a crash or a lack of memory.')
  end
  if is_suspect(s) then
    local other = session(call('HGET', key.suspects, args.worker) or '')
    if is_suspect(other) and other.worker == args.worker then
      return postpone(s, 250, 'It outlived two workers, and waits for one that runs no other such turn.')
    end
    call('HSET', key.suspects, args.worker, s.id)
  end
  set(s, {started = s.started or now})
  if args.tracer then open_span(s, {queue = s.queue, content = args.tracer.content}) end
  if s.heard then attempts.claimed(session(s.parent)) end
  detach(s)
  set(s, {owner = args.lease.token, worker = args.worker})
  set_status(s, 'running')
  call('ZADD', key.leases, now + args.lease_ms, s.id)
  if s.time_left then call('ZADD', key.deadlines, now + s.time_left, s.id) end
  if not s.open then read_unread(s) end
end

local lane = key.lane(args.lane)
if call('SISMEMBER', key.lanes, args.lane) == 1 and args.sent > number(call('HGET', lane, 'reached')) then
  call('HSET', lane, 'reached', args.sent)
end
local s = session(args.lease.session)
if s and s.lane and s.queue == string.match(args.lane, '^[^:]*') then take(s) end
if not owned(args.lease) then return reply() end
return reply_with_messages({session = s, gated = is_gated(s)}, s, 0)
