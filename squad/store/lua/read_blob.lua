local content = call('HGET', key.blobs(args.conversation), args.digest)
if not content then return refuse('blob', args.digest) end
return reply({}, {content})
