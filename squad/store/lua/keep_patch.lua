-- Store the patch that a fork begins with (ARGV[2]), once for all the forks that begin with the same.
local s = owned(args.lease)
if not s then return refuse('fenced') end
put_blobs(s.conversation, {args.digest}, 2)
set(s, {patch_chain = args.digest, changes = args.summary ~= '' and args.summary})
return reply()
