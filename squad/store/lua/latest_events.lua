-- The latest event of each session, other than text, with its place. Only the end of each tree's log is looked at.
-- It may stop early, and names the sessions whose trees are `left`.
local CHUNK, MOST_IN_A_TREE, MOST_BYTES = 10, 2000, 512 * 1024
local wanted, trees = {}, {}
for _, id in ipairs(args.sessions) do
  local s = glance(id, 'root', 'conversation')
  if s and not wanted[id] and not is_being_deleted(s.conversation) then
    wanted[id], trees[s.root] = true, trees[s.root] or {}
    table.insert(trees[s.root], id)
  end
end

local places, events, looked_at, bytes = {}, {}, 0, 0

local function search(log, missing)
  local last = call('LLEN', log)
  local earliest, most_bytes = math.max(last - MOST_IN_A_TREE, 0), bytes + 2 * MOST_BYTES
  while missing > 0 and last > earliest and bytes < most_bytes do
    local first = math.max(last - CHUNK, 0)
    local chunk = call('LRANGE', log, first, last - 1)
    for i = #chunk, 1, -1 do
      bytes = bytes + #chunk[i]
      -- Inside a JSON string its quotes would be escaped, so this finds only the event's own type.
      local id = not string.find(chunk[i], '"type":"text"', 1, true) and cjson.decode(chunk[i]).session_id
      if wanted[id] then
        wanted[id], missing = nil, missing - 1
        places[#places + 1], events[#events + 1] = first + i, chunk[i]
      end
    end
    last, looked_at = first, looked_at + CHUNK
  end
end

local left = {}
for root, ids in pairs(trees) do
  if looked_at < MOST_IN_A_TREE / 2 and bytes < MOST_BYTES then
    search(key.events(root), #ids)
  else
    for _, id in ipairs(ids) do left[#left + 1] = id end
  end
end
return reply({places = places, left = left}, events)
