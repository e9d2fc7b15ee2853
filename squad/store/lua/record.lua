-- A checkpoint: append the raw messages at `position`, and end the turn if they do.
-- With `files`, the last two raw values are a layer and the last link of the patch.
-- Returns the messages that the model must see after them.
local s = owned(args.lease)
if not s then return refuse('fenced') end
local count_of_messages = #ARGV - (args.files and 3 or 1)
local transcript, gated = key.transcript(s.id), is_gated(s)

local function save_files(files, changes)
  put_blobs(s.conversation, {files.layer, files.link}, #ARGV - 1)
  call('RPUSH', key.layers(s.id), files.layer)
  note_moment(s, {layer = true})
  call('UNLINK', key.patch(s.id))
  changes.patch_chain = files.patch_chain
  changes.tree, changes.changes = files.tree, files.summary ~= '' and files.summary
end

local function append()
  local changes = {
    open = #args.open > 0 and cjson.encode(args.open), text = args.text, begun = false, lost = false, attempts = false,
  }
  -- A tool that kills its worker does so between checkpoints, so only one that returns clears it of that.
  if args.tool_returned or not s.died_in_tool then changes.suspicion, changes.died_in_tool = false, false end
  if count_of_messages > 0 then call('RPUSH', transcript, unpack(ARGV, 2, count_of_messages + 1)) end
  if args.answered then changes.output, changes.mismatch = args.output or false, args.mismatch or false end
  if args.answered and args.has_check then
    changes.unchecked = not args.mismatch and args.position + count_of_messages
  end
  if args.files then save_files(args.files, changes) end
  if args.usage then account(s, args.usage, changes, gated) end
  if args.compaction then
    changes.compaction, changes.measure = args.compaction, false
    note_moment(s, {compaction = args.compaction})
  elseif args.usage then
    changes.steps, changes.measure = number(s.steps) + 1, args.usage.input_tokens .. ' ' .. args.position
  end
  set(s, changes)
  emit(s, args.events)

  if args.failure and count_of_messages > 0 then note_moment(s, {cut_short = true}) end
  if args.failure then return fail(s, args.failure.reason, args.failure.error) end
  local has_news = not s.open and not s.stop and read_unread(s) > 0
  if args.answered and not has_news then
    -- Going back to waiting is not an iteration, or a parent's limit would cap how many children it can hear.
    set(s, {steps = math.max(number(s.steps) - 1, 0)})
    local checks_now = s.unchecked and not s.stop and number(s.live) == 0
    if not checks_now then rest(s) end
  end
end

local is_stored = transcript_length(s) ~= args.position or (args.compaction and args.compaction == s.compaction)
if not is_stored then append() end
if not s.owner then return reply({report = report(s)}) end
if s.stop then return refuse('stopped') end
return reply_with_messages({gated = gated, watched = s.watched}, s, args.position + count_of_messages)
