-- A page of the open asks, of one conversation or of all, in the order in which they expire.
local MOST_SESSIONS, MOST_BYTES = 500, 2 * 1024 * 1024
local asks, bytes, offset = {}, 0, args.offset
for _, id in ipairs(call('ZRANGE', key.asks, offset, offset + MOST_SESSIONS - 1)) do
  offset = offset + 1
  if not args.conversation or call('HGET', key.session(id), 'conversation') == args.conversation then
    asks[#asks + 1] = call('HGET', key.session(id), 'ask')
    bytes = bytes + #asks[#asks]
  end
  if bytes > MOST_BYTES then break end
end
return reply({next = offset < call('ZCARD', key.asks) and {offset = offset} or nil}, asks)
