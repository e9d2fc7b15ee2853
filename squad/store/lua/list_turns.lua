-- A page of the sessions that have `status`, from the place `after` on, each with the number of its turn.
local PAGE = 400
local places = call('ZRANGE', key.index('status:' .. args.status), '(' .. args.after, '+', 'BYLEX', 'LIMIT', 0, PAGE)
local turns = {}
for _, at in ipairs(places) do
  local id = string.sub(at, TIME_DIGITS + 1)
  turns[id] = call('HGET', key.session(id), 'turn')
end
return reply({turns = turns, next = places[PAGE] and {after = places[PAGE]}})
