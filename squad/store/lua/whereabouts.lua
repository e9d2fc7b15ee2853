-- Where the turns of `sessions` are. It is `false` for one that was deleted.
local FIELDS = {'turn', 'preset', 'label', 'root', 'status', 'stop', 'finish_reason', 'started', 'owner', 'worker'}

local function read(id)
  local s, stored = {session = id}, glance(id, unpack(FIELDS))
  if not (stored and stored.turn) then return false end
  for _, field in ipairs(FIELDS) do s[field] = stored[field] end
  if s.owner and number(call('ZSCORE', key.leases, id)) < now then s.owner, s.worker = nil, nil end
  s.lead = lead_of(id, s.root)
  return s
end

local found = {}
for _, id in ipairs(args.sessions) do found[id] = read(id) end
return reply({sessions = found})
