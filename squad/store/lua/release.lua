-- Let go of a turn whose processes are gone: it failed, was stopped, or goes on later or elsewhere.
local s = owned(args.lease)
if not s then return refuse('fenced') end
even_when_full()
if args.failure then
  fail(s, args.failure.reason, args.failure.error)
elseif s.stop then
  rest(s)
elseif args.delay_ms then
  postpone(s, args.delay_ms, args.note)
else
  enqueue(s)
end
return reply({report = report(s)})
