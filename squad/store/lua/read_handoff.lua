local content = call('HGET', key.handoffs(args.conversation), args.path)
if not content or is_being_deleted(args.conversation) then return refuse('handoff', args.path) end
return reply({}, {content})
