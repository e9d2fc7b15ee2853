local conversation = args.conversation.id
if is_being_deleted(conversation) then return refuse('deleting', conversation) end
if args.actor then
  local agent, why = acting_agent(args.actor)
  if not agent then return refuse(why) end
  if is_replay(agent, args.actor) then return reply() end
end
local replaced = call('HGET', key.handoffs(conversation), args.path)
if call('EXISTS', key.paths(conversation)) == call('EXISTS', key.handoffs(conversation)) then
  call('ZADD', key.paths(conversation), 0, args.path)
end
call('HSET', key.handoffs(conversation), args.path, ARGV[2])
keep_value(conversation, ARGV[2])
if replaced and replaced ~= ARGV[2] then drop_value(conversation, replaced) end
open_conversation(args.conversation)
touch(conversation)
return reply()
