-- Where the turns of the given sessions are, and every turn that a live worker holds.
local FIELDS = {'turn', 'preset', 'label', 'root', 'status', 'stop', 'finish_reason', 'owner', 'worker'}
local found = {}

local function look_at(id, is_held)
  if found[id] then return end
  local s, values = {session = id}, call('HMGET', key.session(id), unpack(FIELDS))
  if not values[1] then return end
  for i, field in ipairs(FIELDS) do s[field] = values[i] or nil end
  if not is_held then s.owner, s.worker = nil, nil end
  s.lead = lead_of(id, s.root)
  found[id] = s
end

for _, id in ipairs(call('ZRANGEBYSCORE', key.leases, now, '+inf')) do look_at(id, true) end
for _, id in ipairs(args.sessions) do look_at(id, false) end
return reply({sessions = found})
