-- Where an unsettled session is: in a lane, delayed, or leased to a worker.
-- A queue has two lanes. Only new top-level work takes the second, so nothing under way waits behind it.

-- Take the session out of wherever it is.
local function detach(s)
  if s.lane then call('ZREM', key.queued(s.lane), s.id) end
  if s.delayed then call('ZREM', key.delayed, s.id) end
  if s.owner then call('ZREM', key.leases, s.id) end
  -- Whoever lets go during a model call cannot say what it cost.
  if s.reservation then charge(s, {}) end
  set(s, {lane = false, delayed = false, owner = false, worker = false, note = false})
end

local function pause_timeout(s)
  local deadline = s.timeout and call('ZSCORE', key.deadlines, s.id)
  if not deadline then return end
  call('ZREM', key.deadlines, s.id)
  set(s, {time_left = deadline - now})
end

-- The top of a subagent's tree, for Flower to show.
local function lead_of(id, root)
  if root ~= id then return {session = root, label = call('HGET', key.session(root), 'label') or ''} end
end

local function enqueue(s, is_new)
  local lane = is_new and s.queue .. ':1' or s.queue
  detach(s)
  pause_timeout(s)
  set(s, {lane = lane})
  set_status(s, 'queued')
  call('ZADD', key.queued(lane), now, s.id)
  call('SADD', key.lanes, lane)
  wakes[#wakes + 1] = {
    session = s.id, turn = s.turn, lane = lane, sent = now, preset = s.preset, label = s.label,
    lead = lead_of(s.id, s.root),
  }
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
    if s.lane then enqueue(s) end
  end
  for _, child in ipairs(children(s)) do rebind(session(child), queue) end
end
