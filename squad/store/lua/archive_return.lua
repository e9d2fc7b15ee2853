-- Bring a tree back: first without a `stage`, to learn where its copy is; then each 'piece'; then the 'end'.
-- It counts as archived until then, and any number of callers may do this at once.
local root = known(args.root)
if not root or not root.archived then return reply({over = true}) end
-- What this caller had put back was cleared away meanwhile.
if args.stage and args.archived ~= root.archived then return reply({over = true}) end
local ids, copy = tree_of(root.id), key.copy(root.id)

if not args.stage then
  -- A fork reads the lists of the sessions that it came from, so those come back first.
  for _, stretch in ipairs(stretches(root)) do
    if stretch.session ~= root.id then visible(stretch.session) end
  end
  if call('HSETNX', copy, 'returning', 1) == 1 then
    call('HINCRBY', key.conversation(root.conversation), 'archived', -#ids)
    note_fork(root, 'SADD')
  end
end
call('HDEL', copy, 'claim')
call('ZADD', key.chores, now + (args.stage == 'end' and short_while() or args.patience_ms), 'tree ' .. root.id)

if args.stage == 'piece' then
  local kinds = {}
  for _, archived in ipairs(ARCHIVED_KEYS) do kinds[archived[1]] = archived[2] end
  for i, label in ipairs(args.labels) do
    local id, name, field = unpack(label)
    local stored, kind, value = key[name](id), kinds[name], ARGV[i + 1]
    if kind == 'list' then
      if call('LLEN', stored) == field then call('RPUSH', stored, value) end
    elseif kind == 'set' then
      call('SADD', stored, field)
    elseif kind == 'string' then
      call('SET', stored, value)
    elseif name ~= 'outbox' or call('HEXISTS', stored, field) == 1 then
      call('HSET', stored, field, value)
    end
  end
elseif args.stage == 'end' then
  for _, id in ipairs(ids) do
    call('HDEL', key.session(id), 'archived')
    call('DEL', key.summary(id))
  end
  call('HDEL', copy, 'returning')
  count('returned_sessions', #ids)
end
local name, parts = unpack(call('HMGET', copy, 'name', 'parts'))
return reply({
  archived = root.archived, conversation = root.conversation, name = name, parts = number(parts),
  folder = call('HGET', key.conversation(root.conversation), 'folder'),
})
