local missing = {}
for _, digest in ipairs(args.digests) do
  if call('HEXISTS', key.blobs(args.conversation), digest) == 0 then missing[#missing + 1] = digest end
end
return reply({folder = call('HGET', key.conversation(args.conversation), 'folder') or nil}, missing)
