-- A page of the events of the session's tree, and whether more can come.
local s = visible(args.session)
if not s then return refuse('session', args.session) end
local events = call('LRANGE', key.events(s.root), args.offset, args.offset + args.count - 1)
return reply({settled = is_settled(s)}, events)
