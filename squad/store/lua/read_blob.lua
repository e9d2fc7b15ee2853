-- The packed values of the first of `digests`, as many as make a page.
local found, bytes = {}, 0
for i, digest in ipairs(args.digests) do
  found[i] = call('HGET', key.blobs(args.conversation), digest)
  if not found[i] then return refuse('blob', digest) end
  bytes = bytes + #found[i]
  if bytes > PAGE_BYTES then break end
end
return reply({}, found)
