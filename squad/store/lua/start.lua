-- Create a session and queue its first turn. ARGV[2] is its task; attached blobs follow.
-- For a fork, ARGV[2] is the messages that come after its past.
local fields, conversation = args.session, args.conversation.id
local parent, why

if args.actor then
  parent, why = acting_agent(args.actor)
  if not parent then return refuse(why) end
end
if session(fields.id) then return reply({report = report(session(fields.id))}) end
local first = first_call(args.retry)
if first then
  if first.fingerprint ~= args.retry.fingerprint then return refuse('key') end
  local found = session(first.session)
  if args.max_iterations then set(found, {max_steps = args.max_iterations}) end
  return reply({report = full_report(found)})
end
if args.fork and not visible(args.fork.original) then return refuse('session', args.fork.original) end
if is_being_deleted(conversation) then return refuse('deleting', conversation) end
for _, digest in ipairs(args.assumed) do
  if call('HEXISTS', key.blobs(conversation), digest) == 0 then return reply({missing_blobs = true}) end
end

fields.conversation, fields.created, fields.root = conversation, now, fields.id
if parent then
  local root = session(parent.root)
  if number(parent.depth) >= DELEGATION_DEPTH then return refuse('depth', DELEGATION_DEPTH) end
  local spawned = number(root.spawned) + 1 + #cjson.decode(fields.attempt_models or '[]')
  if spawned > DELEGATED_SESSIONS then return refuse('breadth', DELEGATED_SESSIONS) end
  set(root, {spawned = spawned})
  call('RPUSH', key.children(parent.id), fields.id)
  fields.parent, fields.root, fields.depth = parent.id, root.id, number(parent.depth) + 1
  fields.queue, fields.budgets = fields.queue or parent.queue, parent.budgets
  fields.priority = parent.priority
  if parent.watched == 'tree' then fields.watched = 'tree' end
end

open_conversation(args.conversation)
put_blobs(conversation, args.attached, 3)
for scope, limits in pairs(args.budgets) do
  if limits ~= cjson.null then limit_budget(conversation, scope, limits) end
  fields.budgets = (fields.budgets or '') .. ' ' .. scope
end
local s = new_session(fields.id)
set(s, fields)
if args.fork then begin_fork(s, args.fork, ARGV[2]) else call('RPUSH', key.transcript(s.id), ARGV[2]) end
note_fork(s, 'SADD')
enroll(s)
if args.fork then emit(s, args.fork.events) end
remember_call(args.retry, s)
begin_turn(s, s.notifies, not parent)
return reply({report = report(s)})
