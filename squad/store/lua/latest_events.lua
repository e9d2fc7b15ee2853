-- The latest event of each session, other than text, with its place. Only the end of each tree's log is looked at.
local CHUNK, MOST_IN_A_TREE, MOST_IN_ALL = 20, 2000, 20000
local wanted, left = {}, {}
for _, id in ipairs(args.sessions) do
  local s = visible(id)
  if s and not wanted[id] then wanted[id], left[s.root] = true, (left[s.root] or 0) + 1 end
end

local places, events, looked_at = {}, {}, 0
for root in pairs(left) do
  local length = call('LLEN', key.events(root))
  local last = length
  while left[root] > 0 and last > math.max(length - MOST_IN_A_TREE, 0) and looked_at < MOST_IN_ALL do
    local first = math.max(last - CHUNK, 0)
    local chunk = call('LRANGE', key.events(root), first, last - 1)
    for i = #chunk, 1, -1 do
      local event = cjson.decode(chunk[i])
      if wanted[event.session_id] and event.type ~= 'text' then
        wanted[event.session_id], left[root] = nil, left[root] - 1
        places[#places + 1], events[#events + 1] = first + i, chunk[i]
      end
    end
    last, looked_at = first, looked_at + CHUNK
  end
end
return reply({places = places}, events)
