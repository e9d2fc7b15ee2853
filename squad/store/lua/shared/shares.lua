-- Which of a queue's sessions gets the next free slot. docs/scheduling.md has the rules.
-- A conversation has a backlog for each priority. It stands in one of that priority's two rotations,
-- by the kind of work that is first in the backlog.

local PRIORITIES = {'high', 'normal', 'low'}
local KINDS = {'under-way', 'new'}
-- A priority leaves one in this many slots to those below it.
local YIELD_EVERY = 10
-- Taken off a backlog's score, this makes it negative and keeps it exact.
local HEAD_START = 2 ^ 52

local ticks = 0

-- Microseconds, and never the same twice in a script.
local function tick()
  ticks = ticks + 1
  return clock[1] * 1000000 + clock[2] + ticks
end

local function queue_of(lane)
  return string.match(lane, '^[^:]*')
end

-- Celery's two lists for a queue. Only new top-level work takes the second.
local function lanes_of(queue)
  return queue, queue .. ':1'
end

local function has_queued(queue)
  local under_way, new = lanes_of(queue)
  return call('EXISTS', key.queued(under_way), key.queued(new)) > 0
end

local function priority_of(s)
  return s.priority or 'normal'
end

local function backlog(queue, priority, conversation)
  return key.backlog(queue .. ':' .. priority .. ':' .. conversation)
end

local function rotation(queue, priority, kind)
  return key.rotation(queue .. ':' .. priority .. ':' .. kind)
end

-- Put a conversation at the end of the rotation that it belongs in, unless it is there already.
local function line_up(queue, priority, conversation)
  local first = tonumber(call('ZRANGE', backlog(queue, priority, conversation), 0, 0, 'WITHSCORES')[2])
  local own = first and KINDS[first < 0 and 1 or 2]
  for _, kind in ipairs(KINDS) do
    local name = rotation(queue, priority, kind)
    if kind == own then call('ZADD', name, 'NX', tick(), conversation) else call('ZREM', name, conversation) end
  end
end

-- For a session that has joined a lane, and is marked as ranked.
local function rank(s, microseconds)
  local queue, priority = queue_of(s.lane), priority_of(s)
  local name, is_new = backlog(queue, priority, s.conversation), s.lane ~= queue
  call('ZADD', name, is_new and microseconds or microseconds - HEAD_START, s.id)
  call('HINCRBY', key.shares(queue), priority, 1)
  if not is_new or call('ZCARD', name) == 1 then line_up(queue, priority, s.conversation) end
end

local function leave_lane(s)
  local queue, priority = queue_of(s.lane), priority_of(s)
  call('ZREM', key.queued(s.lane), s.id)
  if s.ranked then
    call('ZREM', backlog(queue, priority, s.conversation), s.id)
    call('HINCRBY', key.shares(queue), priority, -1)
    line_up(queue, priority, s.conversation)
  end
  if not has_queued(queue) then call('DEL', key.shares(queue)) end
end

-- Formats 1 and 2 ranked nothing. Their sessions are the oldest of a lane, so each is ranked as it comes to the front.
local function rank_oldest(lane)
  local id, queued_at = unpack(call('ZRANGE', key.queued(lane), 0, 0, 'WITHSCORES'))
  if not id or call('HEXISTS', key.session(id), 'ranked') == 1 then return end
  local s = session(id)
  set(s, {ranked = 1})
  rank(s, queued_at * 1000)
end

local function choose_priority(queue, shares)
  local present = {}
  for _, priority in ipairs(PRIORITIES) do
    if number(shares[priority]) > 0 then present[#present + 1] = priority end
  end
  for i, priority in ipairs(present) do
    local streak = i < #present and number(shares['streak:' .. priority]) + 1 or 0
    call('HSET', key.shares(queue), 'streak:' .. priority, streak % YIELD_EVERY)
    if streak < YIELD_EVERY then return priority end
  end
end

-- Give out a slot. The caller must take the session out of its lane, which puts its conversation back in a rotation.
local function choose(queue)
  for _, lane in ipairs({lanes_of(queue)}) do rank_oldest(lane) end
  local shares = read_hash(key.shares(queue))
  local priority = choose_priority(queue, shares)
  if not priority then return end
  local last = 'last:' .. priority
  for _, kind in ipairs(shares[last] == KINDS[1] and {KINDS[2], KINDS[1]} or KINDS) do
    local conversation = call('ZPOPMIN', rotation(queue, priority, kind))[1]
    if conversation then
      call('HSET', key.shares(queue), last, kind)
      return session(call('ZRANGE', backlog(queue, priority, conversation), 0, 0)[1])
    end
  end
end

-- What a session in a lane waits behind. Nothing, if it is alone there and a worker may be on its way.
local function standing(s)
  local MOMENT = 1000
  local queue, priority = queue_of(s.lane), priority_of(s)
  if not s.ranked then return {earlier = call('ZRANK', key.queued(s.lane), s.id)} end
  local found = {own = call('ZRANK', backlog(queue, priority, s.conversation), s.id), higher = 0, conversations = -1}
  for _, other in ipairs(PRIORITIES) do
    if other == priority then break end
    found.higher = found.higher + number(call('HGET', key.shares(queue), other))
  end
  for _, kind in ipairs(KINDS) do
    found.conversations = found.conversations + call('ZCARD', rotation(queue, priority, kind))
  end
  local is_alone = found.own + found.higher + found.conversations == 0
  if not is_alone or now - call('ZSCORE', key.queued(s.lane), s.id) >= MOMENT then return found end
end
