-- The metadata of the sessions that are in no index, among a batch from `offset` on, newest first.
local BATCH, MOST_BYTES = 100, 1024 * 1024
local result, bytes = {metadata = {}}, 0
if is_migrated() then return reply(result) end
for i, id in ipairs(call('ZREVRANGE', key.recent, args.offset, args.offset + BATCH - 1)) do
  local exists, indexed, metadata = unpack(call('HMGET', key.session(id), 'id', 'indexed', 'metadata'))
  if exists and not indexed then
    result.metadata[id] = metadata or ''
    bytes = bytes + #result.metadata[id]
  end
  result.next = {offset = args.offset + i}
  if bytes > MOST_BYTES then break end
end
return reply(result)
