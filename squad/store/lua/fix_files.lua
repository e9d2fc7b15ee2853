local s = owned(args.lease)
if not s then return refuse('fenced') end
set(s, {files = args.files})
return reply()
