-- A page of the events of the session's tree, whether the log has `more`, and whether more can come.
local CHUNK, MOST_EVENTS, MOST_BYTES = 10, 500, 512 * 1024
local s = visible(args.session)
if not s then return refuse('session', args.session) end

local log, events, bytes, more = key.events(s.root), {}, 0, true
while more and #events < MOST_EVENTS and bytes < MOST_BYTES do
  local first = args.offset + #events
  local chunk = call('LRANGE', log, first, first + CHUNK - 1)
  for _, event in ipairs(chunk) do events[#events + 1], bytes = event, bytes + #event end
  more = #chunk == CHUNK
end
return reply({settled = is_settled(s), more = more}, events)
