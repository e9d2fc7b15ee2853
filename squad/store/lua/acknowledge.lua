for _, id in ipairs(args.steers) do
  local s = session(string.match(id, '^(.*)%-'))
  if s then
    call('HDEL', key.outbox(s.id), id)
    call('ZREM', key.steers(s.mailbox), id)
  end
end
return reply()
