-- The next page of a transcript that another script has begun to read, and has found to be `last` long.
if args.lease and not owned(args.lease) then return refuse('fenced') end
local s = visible(args.session)
if not s then return refuse('session', args.session) end
return reply({}, messages_between(s, args.first, args.last))
