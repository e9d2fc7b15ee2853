-- A mailbox's oldest unacknowledged steers, and how many are held and to come.
local mailbox, steers = key.steers(args.mailbox), {}
for i, id in ipairs(due(mailbox, '+inf', args.count)) do
  steers[i] = read_steer(id)
end
return reply({held = call('ZCARD', mailbox), coming = call('SCARD', key.coming(args.mailbox))}, steers)
