-- Keeping and freeing what can be large. squad/store/values.py says how a value is packed and cut into pieces.

-- The upload that holds a packed value, and how many pieces that has. Nothing for a value that holds its own content.
local function pieces_of(packed)
  local upload, count = string.match(packed, '^\255squad:p(%x+) (%d+)$')
  return upload, tonumber(count)
end

-- From now on the value's pieces last as long as the conversation.
local function keep_value(conversation, packed)
  local upload = pieces_of(packed)
  if not upload then return end
  call('SADD', key.pieced(conversation), upload)
  call('ZREM', key.uploads, upload)
end

local function drop_value(conversation, packed)
  local upload = pieces_of(packed)
  if upload and call('SREM', key.pieced(conversation), upload) == 1 then call('UNLINK', key.pieces(upload)) end
end

-- Leaves alone an upload that a script has kept.
local function discard_upload(upload)
  if call('ZREM', key.uploads, upload) == 1 then call('UNLINK', key.pieces(upload)) end
end

-- Those whose writer died before it committed to them.
local function discard_abandoned_uploads()
  for _, upload in ipairs(due(key.uploads, now, 4)) do discard_upload(upload) end
end

-- Redis frees a list of few, long messages at once, and not in the background. So a script removes only so many bytes.
-- A Redis user with narrow rules may not be allowed to ask.
local bytes_to_free = 32 * 1024 * 1024
local function may_free_transcript(id)
  if bytes_to_free <= 0 then return false end
  bytes_to_free = bytes_to_free - number(redis.pcall('MEMORY', 'USAGE', key.transcript(id), 'SAMPLES', 64))
  return true
end

-- No script commits to an upload that was discarded, in whole or in part, while its writer was held up.
for upload, count in pairs(args.uploads or {}) do
  if #call('HKEYS', key.pieces(upload)) ~= count then return reply({lost_upload = true}) end
end
