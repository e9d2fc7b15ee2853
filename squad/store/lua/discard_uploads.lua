even_when_full()
for _, upload in ipairs(args.discarded) do discard_upload(upload) end
return reply()
