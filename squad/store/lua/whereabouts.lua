-- Where the turns of `sessions` are. It is `false` for one that was deleted.
local FIELDS = {'turn', 'preset', 'label', 'root', 'status', 'stop', 'finish_reason', 'started', 'owner', 'worker'}

local function read(id)
  local s, values = {session = id}, call('HMGET', key.session(id), unpack(FIELDS))
  if not values[1] then return false end
  for i, field in ipairs(FIELDS) do s[field] = values[i] or nil end
  if s.owner and number(call('ZSCORE', key.leases, id)) < now then s.owner, s.worker = nil, nil end
  s.lead = lead_of(id, s.root)
  return s
end

local found = {}
for _, id in ipairs(args.sessions) do found[id] = read(id) end
return reply({sessions = found})
