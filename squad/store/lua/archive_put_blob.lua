-- Put an archived blob back, for a tree that is returning or a session that is about to start.
local id = args.conversation
if is_being_deleted(id) or call('HGET', key.conversation(id), 'folder') ~= args.folder then return reply() end
if args.is_plain then
  drop_value(id, call('HGET', key.blobs(id), args.digest) or '')
  call('HDEL', key.blobs(id), args.digest)
end
put_blobs(id, {args.digest}, 2)
call('HSET', key.conversation(id), 'blobs_stay_until', now + short_while())
call('ZADD', key.chores, 'NX', now + short_while(), 'blobs ' .. id)
return reply()
