-- Store the files of a tool's result, ahead of the message that names them. The raw values are their contents.
local s = owned(args.lease)
if not s then return refuse('fenced') end
put_blobs(s.conversation, args.digests, 2)
return reply({})
