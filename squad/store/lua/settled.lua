-- The reports of those of the sessions that have settled.
local reports = {}
for _, id in ipairs(args.sessions) do
  local state = call('HMGET', key.session(id), 'id', 'finish_reason')
  if not state[1] then return refuse('session', id) end
  if state[2] then reports[#reports + 1] = full_report(session(id)) end
end
return reply({reports = reports})
