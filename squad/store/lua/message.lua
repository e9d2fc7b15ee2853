-- Deliver ARGV[2] at the session's next step, or begin a turn with it. The contents of its files follow.
local s = visible(args.session, args.conversation)
if not s then return refuse('session', args.session) end

if args.actor then
  local agent, why = acting_agent(args.actor)
  if not agent then return refuse(why) end
  if s.parent ~= agent.id then return refuse('not_yours', s.id) end
  if is_replay(agent, args.actor) then return reply({report = report(s)}) end
else
  local first = first_call(args.retry)
  if first and first.fingerprint ~= args.retry.fingerprint then return refuse('key') end
  if first or call('SADD', key.calls(s.id), args.call) == 0 then return reply({report = report(s)}) end
  remember_call(args.retry, s)
end

if args.terms and args.terms.id == s.conversation then open_conversation(args.terms) end
put_blobs(s.conversation, args.attached, 3)
local notify = args.notify
if notify == nil then notify = s.notifies end
if args.queue then rebind(s, args.queue) end
emit(s, {{type = 'message', text = args.preview}})

if s.stop then
  call('RPUSH', key.later(s.id), ARGV[2])
  if notify then set(s, {next_turn = 'notify'}) end
  if notify and s.mailbox then call('SADD', key.coming(s.mailbox), s.id) end
else
  call('RPUSH', key.unread(s.id), ARGV[2])
  if is_settled(s) then
    begin_turn(s, notify)
  else
    want_steer(s, notify)
    wake_if_waiting(s)
  end
end
return reply({report = report(s)})
