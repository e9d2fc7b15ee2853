local s = owned(args.lease)
if not s then return refuse('fenced') end
emit(s, args.events)
return reply()
