-- Lend an inbox's next steer to one reader. One whose loan ran out comes first.
local taken = key.taken(args.mailbox)
local id = due(taken, now, 1)[1] or call('ZRANGE', key.steers(args.mailbox), 0, 0)[1]
if not id then return reply({coming = call('SCARD', key.coming(args.mailbox)) + call('ZCARD', taken)}) end
if not is_at_hand(id, true) then return reply({coming = 1}) end
call('ZREM', key.steers(args.mailbox), id)
call('ZADD', taken, now + args.loan_ms, id)
return reply({}, {read_steer(id)})
