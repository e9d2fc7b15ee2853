-- Let go of a turn whose processes are gone, until a person has answered about its first open call.
local s = owned(args.lease)
if not s then return refuse('fenced') end
local ask = args.ask
if s.stop then
  rest(s)
elseif answer_to(s, ask.position, ask.request) then
  enqueue(s)
else
  set(s, {asked = number(s.asked) + 1})
  ask.id, ask.session_id = s.id .. '-' .. s.asked, s.id
  detach(s)
  set(s, {ask = cjson.encode(ask), note = args.note})
  call('ZADD', key.asks, now + args.expiry_ms, s.id)
  set_status(s, 'waiting')
  count_asking(s, 1)
  add_span_event(s, 'squad.asked', {['squad.ask.kind'] = ask.kind})
  emit(s, {{type = 'ask', ask_id = ask.id, kind = ask.kind, tool = ask.tool, text = args.preview}})
end
return reply({report = report(s)})
