-- Approve, deny or answer an open ask, and queue its session. The first answer wins.
local id, ordinal = string.match(args.id, '^(.+)%-([1-9]%d*)$')
local s = id and known(id)
if not s or tonumber(ordinal) > number(s.asked) then return refuse('ask', args.id) end
if call('SISMEMBER', key.calls(s.id), args.call) == 1 then return reply() end
local ask = s.ask and cjson.decode(s.ask)
if s.stop or not ask or ask.id ~= args.id then return refuse('answered', args.id) end
if args.kind and args.kind ~= ask.kind then return refuse('is_' .. ask.kind, args.id) end
-- No sweeper runs while there is no worker.
if number(call('ZSCORE', key.asks, s.id)) <= now then
  expire_ask(s)
  return refuse('answered', args.id)
end

call('SADD', key.calls(s.id), args.call)
answer_ask(s, args.outcome, args.text, args.preview)
if args.always then
  call('SADD', key.always(s.root), ask.request)
  for _, other in ipairs(askers(session(s.root), {})) do
    if cjson.decode(other.ask).request == ask.request then answer_ask(session(other.id), 'approved') end
  end
end
return reply()
