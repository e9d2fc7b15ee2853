local s = visible(args.session)
if not s then return refuse('session', args.session) end
return reply({}, {message_at(s, args.position)})
