-- A loan of no time at all hands the steer back.
call('ZADD', key.taken(args.mailbox), 'XX', now + args.loan_ms, args.steer)
if args.loan_ms == 0 then call('PUBLISH', channel.steers(args.mailbox), '') end
return reply()
