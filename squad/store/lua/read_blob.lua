-- The packed values of the first of `digests`, as many as make a page. With a `folder`, the next is archived.
local found, bytes = {}, 0
for i, digest in ipairs(args.digests) do
  found[i] = call('HGET', key.blobs(args.conversation), digest)
  local folder = not found[i] and call('HGET', key.conversation(args.conversation), 'folder')
  if folder then return reply({folder = folder}, {unpack(found, 1, i - 1)}) end
  if not found[i] then return refuse('blob', digest) end
  bytes = bytes + #found[i]
  if bytes > PAGE_BYTES then break end
end
return reply({}, found)
