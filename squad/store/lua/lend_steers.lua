-- Lend a conversation's oldest free steers to one wait, which may be on any server. They stay in the mailbox.
-- The wait's hash has each steer with the end of its loan, or 'sent', and has 'cancelled' once it is.
local mailbox, taken, wait = key.steers(args.mailbox), key.taken(args.mailbox), key.wait(args.wait)
if call('HEXISTS', wait, 'cancelled') == 1 then return reply({cancelled = true}) end

local steers = {}
for _, id in ipairs(due(mailbox, '+inf', args.count + call('ZCARD', taken))) do
  local loan_ends = number(call('ZSCORE', taken, id))
  if #steers < args.count and (loan_ends <= now or loan_ends == number(call('HGET', wait, id))) then
    call('ZADD', taken, now + args.loan_ms, id)
    call('HSET', wait, id, now + args.loan_ms)
    steers[#steers + 1] = read_steer(id)
  end
end
if #steers > 0 then call('PEXPIRE', wait, args.memory_ms) end
return reply({others = call('ZCARD', mailbox) - #steers + call('SCARD', key.coming(args.mailbox))}, steers)
