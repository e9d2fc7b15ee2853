-- Leave only stubs of a tree whose verified `copy` is as it is now. The raw values are its sessions' summaries.
-- Without a copy, clear away what is left: `more` transcripts, or what a return that was cut short has put back.
local PACKED_BYTES = 64 -- One longer value makes a hash take four times the memory.
local chore, copy = args.chore, args.copy
if not holds(chore) then return reply({lost = true}) end
local root, ids = chore.root, tree_of(chore.root)
local is_archived = field_of(root, 'archived')

local function free_transcripts()
  for _, id in ipairs(ids) do
    if not may_free_transcript(id) then return reply({more = true}) end
    call('UNLINK', key.transcript(id))
  end
  return reply()
end

if is_archived then
  if call('HDEL', key.copy(root), 'returning') == 0 then return free_transcripts() end
elseif not copy or version_of(ids) ~= copy.version or call('EXISTS', key.forks(root)) == 1 then
  return reply()
else
  call('HSET', key.copy(root), 'name', copy.name, 'parts', copy.parts, 'version', copy.version)
  count('archived_sessions', #ids)
  count('archived_bytes', args.bytes)
end

note_fork(glance(root, 'past'), 'SREM')
for i, id in ipairs(ids) do
  local stub, steers = {'archived', chore.token}, call('HKEYS', key.outbox(id))
  local summary = is_archived and {} or cjson.decode(ARGV[i + 1])
  for _, fields in ipairs({STUB, CHANGING}) do
    for j, value in ipairs(call('HMGET', key.session(id), unpack(fields))) do
      if value and #value > PACKED_BYTES and fields == STUB then
        summary[fields[j]] = value
      elseif value then
        stub[#stub + 1], stub[#stub + 2] = fields[j], value
      end
    end
  end
  local names = {}
  for _, archived in ipairs(ARCHIVED_KEYS) do
    if archived[1] ~= 'transcript' then names[#names + 1] = key[archived[1]](id) end
  end
  -- The hash is made anew, because Redis packs a small one only if it was never large.
  call('UNLINK', unpack(names))
  call('HSET', key.session(id), unpack(stub))
  for _, steer in ipairs(steers) do call('HSET', key.outbox(id), steer, '') end
  if not is_archived then call('SET', key.summary(id), cjson.encode(summary)) end
end
call('HINCRBY', key.conversation(chore.conversation), 'archived', #ids)
if is_all_archived(chore.conversation) then call('ZADD', key.chores, now, 'blobs ' .. chore.conversation) end
return free_transcripts()
