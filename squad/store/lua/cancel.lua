-- Cancel a session and its descendants. Given a turn, only while the session is on that one.
local s = known(args.session, args.conversation)
if not s then return refuse('session', args.session) end
if s.archived and not args.actor then return reply({report = whole_report(s)}) end
if args.turn and args.turn ~= number(s.turn) then return reply({report = report(s)}) end
even_when_full()

local is_new
if args.actor then
  local agent, why = acting_agent(args.actor)
  if not agent then return refuse(why) end
  if s.parent ~= agent.id then return refuse('not_yours', s.id) end
  is_new = not is_replay(agent, args.actor)
else
  is_new = call('SADD', key.calls(s.id), args.call) == 1
end
if is_new then stop(s, 'cancelled', 'Cancelled on request.') end
return reply({report = report(s)})
