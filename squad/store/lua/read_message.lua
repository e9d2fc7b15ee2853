if not visible(args.session) then return refuse('session', args.session) end
return reply({}, {call('LINDEX', key.transcript(args.session), args.position)})
