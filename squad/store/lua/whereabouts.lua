-- Where sessions' turns are: each that a live worker holds, and a batch of those that the caller has wrong.
-- Given a session, only where that one's is.
local FIELDS = {'turn', 'preset', 'label', 'root', 'status', 'stop', 'finish_reason', 'started', 'owner', 'worker'}
local BATCH = 1000
local found, wrong, believed = {}, 0, args.believed

local function read(id, is_held)
  local s, values = {session = id}, call('HMGET', key.session(id), unpack(FIELDS))
  if not values[1] then return false end
  for i, field in ipairs(FIELDS) do s[field] = values[i] or nil end
  if not is_held then s.owner, s.worker = nil, nil end
  s.lead = lead_of(id, s.root)
  return s
end

if args.session then
  return reply({found = read(args.session, number(call('ZSCORE', key.leases, args.session)) >= now)})
end

local function correct(id)
  if found[id] ~= nil then return end
  wrong = wrong + 1
  if wrong <= BATCH then found[id] = read(id, false) end
end

for _, id in ipairs(call('ZRANGEBYSCORE', key.leases, now, '+inf')) do found[id] = read(id, true) end
for _, status in ipairs({'running', 'waiting', 'queued'}) do
  for _, entry in ipairs(call('ZRANGE', key.index('status:' .. status), 0, -1)) do
    local id = string.sub(entry, TIME_DIGITS + 1)
    if believed[id] ~= status .. ' ' .. call('HGET', key.session(id), 'turn') then correct(id) end
    believed[id] = nil
  end
end
for id in pairs(believed) do correct(id) end
return reply({sessions = found, more = wrong > BATCH})
