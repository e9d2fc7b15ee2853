-- Take the lease on the queue's next session, whichever the wake-up names. So a repeated or stale one is harmless.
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
  if s.stop then return rest(s) end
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
  if s.id ~= args.lease.session then call('HSET', key.claims, args.lease.token, s.id) end
  set_status(s, 'running')
  call('ZADD', key.leases, now + args.lease_ms, s.id)
  if s.time_left then call('ZADD', key.deadlines, now + s.time_left, s.id) end
  if not s.open then read_unread(s) end
end

local id = claimed_with(args.lease)
local is_repeat = call('HGET', key.session(id), 'owner') == args.lease.token
local s = is_repeat and session(id) or choose(queue_of(args.lane))
if s and not is_repeat then take(s) end
if not s or s.owner ~= args.lease.token then return reply() end
return reply_with_messages({session = s, gated = is_gated(s), lead = lead_of(s.id, s.root)}, s, 0)
