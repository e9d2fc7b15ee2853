-- A script takes one JSON object and then raw values, and returns the same shape.

local call = redis.call
local args = cjson.decode(ARGV[1])
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- Sessions whose Celery wake-up the caller must send.
local wakes = {}

-- Text that is longer travels raw, since cjson takes many times as long as a copy does.
local LONG_TEXT_BYTES = 8192

-- Moves long texts to the end of `raw`, and lists in `paths` where each belongs.
local function set_aside(value, path, raw, paths)
  for name, inner in pairs(value) do
    if type(inner) == 'table' then
      path[#path + 1] = name
      set_aside(inner, path, raw, paths)
      path[#path] = nil
    elseif type(inner) == 'string' and #inner > LONG_TEXT_BYTES then
      local whole = {unpack(path)}
      whole[#whole + 1] = name
      raw[#raw + 1], paths[#paths + 1], value[name] = inner, whole, ''
    end
  end
  return paths
end

-- Whether the caller must go on with stop_more.lua.
local has_more_to_stop

local function reply(result, raw)
  result, raw = result or {}, raw or {}
  local paths = set_aside(result, {}, raw, {})
  if #paths > 0 then result.aside = paths end
  result.more_to_stop = has_more_to_stop
  if #wakes > 0 then result.wakes = wakes end
  return {cjson.encode(result), raw}
end

local function refuse(reason, detail)
  return reply({refused = reason, detail = detail})
end

local stored_format = tonumber(call('GET', key.format))
if stored_format and stored_format > FORMAT then return refuse('format', stored_format) end

-- The first write marks the store with this format, which shuts older releases out. Only looking at it does not.
if stored_format ~= FORMAT then
  local STORES_NOTHING = ' EXISTS GET HEXISTS HGET HGETALL HKEYS HMGET LINDEX LLEN LRANGE PUBLISH SCARD SISMEMBER ' ..
    'SMEMBERS ZCARD ZRANGE ZRANGEBYSCORE ZRANK ZREVRANGE ZSCORE '
  call = function(command, ...)
    local result = redis.call(command, ...)
    if not string.find(STORES_NOTHING, ' ' .. command .. ' ', 1, true) then
      call = redis.call
      call('SET', key.format, FORMAT)
    end
    return result
  end
end

-- A full Redis refuses only a script's first write, so scripts are all or nothing. Those that must
-- work in order to free memory or keep leases begin with a write that it always allows.
local function even_when_full()
  call('DEL', 'squad:nothing')
end

local function read_hash(name)
  local flat, hash = call('HGETALL', name), {}
  for i = 1, #flat, 2 do hash[flat[i]] = flat[i + 1] end
  return hash
end

local function number(value)
  return tonumber(value) or 0
end

local function due(zset, moment, limit)
  return call('ZRANGEBYSCORE', zset, '-inf', moment, 'LIMIT', 0, limit)
end

local loaded = {}

local function session(id)
  if loaded[id] == nil then
    local hash = read_hash(key.session(id))
    for field, value in pairs(hash.archived and cjson.decode(call('GET', key.summary(id))) or {}) do
      hash[field] = value
    end
    loaded[id] = hash.id and hash or false
  end
  return loaded[id]
end

-- At least these fields of a session, without the cost of its long texts. It is for use at once, as it is not kept.
local function glance(id, ...)
  if loaded[id] ~= nil then return loaded[id] end
  local s = {}
  local fields = {'id', 'archived', ...}
  for i, value in ipairs(call('HMGET', key.session(id), unpack(fields))) do s[fields[i]] = value or nil end
  if s.archived then return session(id) end
  return s.id and s
end

-- Write fields through to Redis. `false` removes one.
local function set(s, fields)
  local put, drop = {}, {}
  for field, value in pairs(fields) do
    if value then
      put[#put + 1] = field
      put[#put + 1] = value
    elseif s[field] then
      drop[#drop + 1] = field
    end
    s[field] = value or nil
  end
  if #put > 0 then call('HSET', key.session(s.id), unpack(put)) end
  if #drop > 0 then call('HDEL', key.session(s.id), unpack(drop)) end
end

local function is_settled(s)
  return s.finish_reason ~= nil
end

-- The session, if `lease` is the claim that holds it now. This is the fence.
local function owned(lease)
  local s = session(lease.session)
  return s and s.owner == lease.token and s
end

local function emit(s, events)
  if #events == 0 then return end
  for _, event in ipairs(events) do
    event.session_id, event.at = s.id, now
    call('RPUSH', key.events(s.root), cjson.encode(event))
  end
  call('PUBLISH', channel.events(s.root), '')
end

local TIME_DIGITS = 13

-- What stands for the session in an index. As text, places sort by when their sessions were created.
local function place(s)
  return string.format('%0' .. TIME_DIGITS .. '.0f', s.created) .. s.id
end

local function set_status(s, status)
  if s.status == status then return end
  if s.indexed and s.status then call('ZREM', key.index('status:' .. s.status), place(s)) end
  if s.indexed then call('ZADD', key.index('status:' .. status), 0, place(s)) end
  set(s, {status = status})
  emit(s, {{type = 'status', status = status, finish_reason = s.finish_reason, error = s.error}})
end
