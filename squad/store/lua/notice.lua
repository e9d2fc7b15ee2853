-- Add events to the log. A retry also says how many model calls have failed, which the next claim goes on from.
local s = owned(args.lease)
if not s then return refuse('fenced') end
if args.attempts then set(s, {attempts = args.attempts}) end
emit(s, args.events)
return reply()
