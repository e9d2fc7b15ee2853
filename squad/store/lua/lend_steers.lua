-- Lend a conversation's oldest free steers to one wait, which may be on any server. They stay in the mailbox.
-- The wait's record has each steer with the end of its loan, or 'sent', and has `cancelled` once it is.
local mailbox, taken, waits = key.steers(args.mailbox), key.taken(args.mailbox), key.waits(args.mailbox)
local wait = cjson.decode(call('HGET', waits, args.wait) or '{}')
if wait.cancelled then return reply({cancelled = true}) end

even_when_full()
local steers, bytes = {}, 0
for _, id in ipairs(due(mailbox, '+inf', args.count + call('ZCARD', taken))) do
  local loan_ends = number(call('ZSCORE', taken, id))
  if #steers < args.count and bytes <= PAGE_BYTES and (loan_ends <= now or loan_ends == wait[id]) then
    if not is_at_hand(id, #steers == 0) then break end
    wait[id] = now + args.loan_ms
    call('ZADD', taken, wait[id], id)
    steers[#steers + 1] = read_steer(id)
    bytes = bytes + #steers[#steers]
  end
end
if #steers > 0 then call('HSET', waits, args.wait, cjson.encode(wait)) end
return reply({others = call('ZCARD', mailbox) - #steers + call('SCARD', key.coming(args.mailbox))}, steers)
