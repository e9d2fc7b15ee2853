local s = visible(args.session, args.conversation)
if not s then return refuse('session', args.session) end
return reply({report = report(s), stop = s.stop})
