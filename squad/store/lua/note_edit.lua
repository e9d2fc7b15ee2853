-- Note one stage of an edit: a stretch of time in which a session may change files in a directory that it shares.
-- 'open' comes before the files are read, so that no other session's change can slip in unnoticed.
-- With `layer`, the raw value is the pack that holds `tree`.
local s = owned(args.lease)
if not s then return refuse('fenced') end

local function open_edit(id)
  local edit = call('HGET', key.edits(id), 'open')
  return edit and cjson.decode(edit)
end

local function save(id, field, edit)
  call('HSET', key.edits(id), field, cjson.encode(edit))
end

local function add_beside(edit, other)
  edit.beside = edit.beside or {}
  table.insert(edit.beside, other)
end

local function put_away(edit, is_kept)
  if is_kept then save(s.id, edit.id, edit) end
  call('HDEL', key.edits(s.id), 'open')
  call('SREM', key.editing(edit.root), s.id)
end

local function tell_others(edit)
  for _, id in ipairs(call('SMEMBERS', key.editing(edit.root))) do
    local theirs = id ~= s.id and open_edit(id)
    if theirs and not is_settled(glance(id, 'finish_reason')) then
      add_beside(theirs, {session = s.id, paths = args.paths, is_exact = edit.path ~= nil})
      save(id, 'open', theirs)
      add_beside(edit, {session = id, path = theirs.path, is_open = true})
    end
  end
end

if args.layer then
  put_blobs(s.conversation, {args.layer}, 2)
  if call('LINDEX', key.layers(s.id), -1) ~= args.layer then call('RPUSH', key.layers(s.id), args.layer) end
end

local edit = open_edit(s.id)
if args.stage == 'open' then
  -- One with the same id is this very edit, whose call never began.
  if edit then put_away(edit, edit.before and edit.id ~= args.id) end
  save(s.id, 'open', {id = args.id, root = args.root, path = args.path, is_background = args.is_background})
  call('SADD', key.editing(args.root), s.id)
elseif args.stage == 'untracked' then
  if edit then put_away(edit, edit.before and edit.id ~= args.id) end
  call('HSET', key.edits(s.id), 'problem', args.problem)
elseif args.stage == 'before' then
  if edit and not edit.before then
    edit.before, edit.began = args.tree, now
    save(s.id, 'open', edit)
  end
elseif edit then
  edit.after, edit.ended, edit.was_interrupted = args.tree, now, args.was_interrupted
  local has_changes = edit.before and edit.before ~= edit.after
  if has_changes then tell_others(edit) end
  put_away(edit, has_changes)
end
return reply()
