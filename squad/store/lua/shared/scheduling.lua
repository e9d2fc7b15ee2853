-- Where an unsettled session is: in a lane, delayed, or leased to a worker.
-- Each session that joins a lane adds one wake-up to it. The claim that answers that takes whichever session is next.

-- Take the session out of wherever it is.
local function detach(s)
  if s.lane then leave_lane(s) end
  if s.delayed then call('ZREM', key.delayed, s.id) end
  if s.owner then
    call('ZREM', key.leases, s.id)
    call('HDEL', key.claims, s.owner)
  end
  -- Whoever lets go during a model call cannot say what it cost.
  if s.reservation then charge(s, {}) end
  set(s, {lane = false, ranked = false, delayed = false, owner = false, worker = false, note = false})
end

local function pause_timeout(s)
  local deadline = s.timeout and call('ZSCORE', key.deadlines, s.id)
  if not deadline then return end
  call('ZREM', key.deadlines, s.id)
  set(s, {time_left = deadline - now})
end

-- The top of a subagent's tree, for Flower to show.
local function lead_of(id, root)
  if root ~= id then return {session = root, label = (glance(root, 'label') or {}).label or ''} end
end

local function wake_up(s)
  return {
    session = s.id, turn = s.turn, lane = s.lane, sent = now, preset = s.preset, label = s.label,
    lead = lead_of(s.id, s.root),
  }
end

local function enqueue(s, is_new)
  local under_way, new = lanes_of(s.queue)
  detach(s)
  pause_timeout(s)
  set(s, {lane = is_new and new or under_way, ranked = 1})
  set_status(s, 'queued')
  call('ZADD', key.queued(s.lane), now, s.id)
  call('SADD', key.lanes, s.lane)
  rank(s, tick())
  wakes[#wakes + 1] = wake_up(s)
end

-- The session of a lease whose worker may not have read the reply to its claim yet.
local function claimed_with(lease)
  return call('HGET', key.claims, lease.token) or lease.session
end

local function postpone(s, milliseconds, note)
  detach(s)
  set(s, {delayed = 1, note = note})
  set_status(s, 'queued')
  call('ZADD', key.delayed, now + milliseconds, s.id)
end

local function count_unsettled(queue, change)
  if call('HINCRBY', key.unsettled, queue, change) == 0 then call('HDEL', key.unsettled, queue) end
end

local function children(s)
  return call('LRANGE', key.children(s.id), 0, -1)
end

-- Move a session and its descendants to another queue. A running turn moves when it is next woken.
local function rebind(s, queue)
  if s.queue ~= queue then
    if not is_settled(s) then
      count_unsettled(s.queue, -1)
      count_unsettled(queue, 1)
    end
    set(s, {queue = queue})
    if s.lane then enqueue(session(s.id)) end
  end
  for _, child in ipairs(children(s)) do rebind(glance(child, 'queue', 'finish_reason', 'lane'), queue) end
end
