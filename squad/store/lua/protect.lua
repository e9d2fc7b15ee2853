-- Keep ARGV[2], the state of the protected files before the session's first step. The first one stands.
local s = owned(args.lease)
if not s then return refuse('fenced') end
if not s.protected then
  put_blobs(s.conversation, {args.digest}, 2)
  set(s, {protected = args.digest})
end
return reply()
