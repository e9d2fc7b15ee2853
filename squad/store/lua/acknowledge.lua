for _, id in ipairs(args.steers) do
  local s = glance(string.match(id, '^(.*)%-'), 'mailbox')
  if s then
    call('HDEL', key.outbox(s.id), id)
    call('ZREM', key.steers(s.mailbox), id)
    if call('ZREM', key.taken(s.mailbox), id) == 1 then call('PUBLISH', channel.steers(s.mailbox), '') end
  end
end
return reply()
