-- A mailbox's oldest unacknowledged steers, and how many are held and to come. Those that do not fit in a page are
-- named in `unread`, which the caller gives back to get the next page.
local mailbox, steers, bytes, unread = key.steers(args.mailbox), {}, 0, {}
for _, id in ipairs(args.unread or due(mailbox, '+inf', args.count)) do
  if bytes > PAGE_BYTES then
    unread[#unread + 1] = id
  elseif call('ZSCORE', mailbox, id) then
    if not is_at_hand(id, #steers == 0) then break end
    steers[#steers + 1] = read_steer(id)
    bytes = bytes + #steers[#steers]
  end
end
return reply({held = call('ZCARD', mailbox), coming = call('SCARD', key.coming(args.mailbox)), unread = unread}, steers)
