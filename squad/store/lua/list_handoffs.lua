-- A page of the paths that come `after` that one.
local PAGE = 2000
local paths = key.paths(args.conversation)
if call('EXISTS', paths) == 0 then return reply({}, call('HKEYS', key.handoffs(args.conversation))) end
local page = call('ZRANGE', paths, '(' .. args.after, '+', 'BYLEX', 'LIMIT', 0, PAGE)
return reply({next = page[PAGE] and {after = page[PAGE]}}, page)
