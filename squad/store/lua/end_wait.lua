-- The steers that a wait has sent leave the mailbox, and its other loans end. If it can still be cancelled,
-- what it sent stays in the outbox for cancel_wait.lua, until the session is deleted.
even_when_full()
local taken, wait = key.taken(args.mailbox), key.wait(args.wait)
for _, id in ipairs(args.sent) do
  if call('HEXISTS', wait, id) == 1 then
    call('ZREM', key.steers(args.mailbox), id)
    call('ZREM', taken, id)
    call('HSET', wait, id, 'sent')
    if args.is_final then call('HDEL', key.outbox(string.match(id, '^(.*)%-')), id) end
  end
end
for id, state in pairs(read_hash(wait)) do
  if tonumber(state) then
    -- If the loan ran out, another wait may have the steer by now.
    if tonumber(state) == tonumber(call('ZSCORE', taken, id)) then call('ZREM', taken, id) end
    call('HDEL', wait, id)
  end
end
if args.is_final then call('DEL', wait) end
call('PUBLISH', channel.steers(args.mailbox), '')
return reply()
