local content = call('HGET', key.handoffs(args.conversation), args.path)
if not content then return refuse('handoff', args.path) end
return reply({}, {content})
