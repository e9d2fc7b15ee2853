-- Drop the blobs that are `copied` and name some more, for as long as nothing in Redis can need any of them.
local BATCH = 16
local chore = args.chore
if not holds(chore) then return reply({lost = true}) end
local conversation, blobs = chore.conversation, key.blobs(chore.conversation)
local is_wanted = number(call('HGET', key.conversation(conversation), 'blobs_stay_until')) > now
if is_wanted or not is_all_archived(conversation) then return reply() end

local some = call('HRANDFIELD', blobs, BATCH + #args.copied)
for _, digest in ipairs(args.copied) do
  drop_value(conversation, call('HGET', blobs, digest) or '')
  call('HDEL', blobs, digest)
end
count('archived_bytes', args.bytes)
local left = {}
for _, digest in ipairs(some) do
  if #left < BATCH and call('HEXISTS', blobs, digest) == 1 then left[#left + 1] = digest end
end
return reply({}, left)
