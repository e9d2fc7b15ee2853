local s = known(args.session, args.conversation)
if not s then return refuse('session', args.session) end
return reply({report = args.brief and report(s) or full_report(s), stop = s.stop})
