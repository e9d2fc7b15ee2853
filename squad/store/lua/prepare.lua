-- Fix what a session's first claim decides: its model and its system prompt (ARGV[2]).
local s = owned(args.lease)
if not s then return refuse('fenced') end
if not s.system then
  put_blobs(s.conversation, {args.system}, 2)
  set(s, {system = args.system, model = args.model})
  emit(s, args.events)
end
return reply()
