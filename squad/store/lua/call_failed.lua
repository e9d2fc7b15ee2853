-- Settle an admitted model call that gave no reply, and pass a provider's 429 on to every worker.
local s = owned(args.lease)
if not s then return refuse('fenced') end
if args.pause_ms then call('ZADD', key.pauses, 'GT', now + args.pause_ms, s.model) end
if args.bill and args.bill.id ~= s.bill then
  local changes = {bill = args.bill.id}
  account(s, args.bill.usage, changes, is_gated(s))
  set(s, changes)
elseif s.reservation then
  charge(s, args.was_refused and {tokens = 0, nanodollars = 0} or {})
end
return reply()
