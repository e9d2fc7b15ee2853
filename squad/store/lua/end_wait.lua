-- The steers that a wait has sent leave the mailbox, and its other loans end. If it can still be cancelled,
-- what it sent stays in the outbox for cancel_wait.lua, until the session is deleted.
local taken, waits = key.taken(args.mailbox), key.waits(args.mailbox)
local stored = call('HGET', waits, args.wait)
if not stored then return reply() end

even_when_full()
local wait = cjson.decode(stored)
for _, id in ipairs(args.sent) do
  if wait[id] then
    wait[id] = 'sent'
    call('ZREM', key.steers(args.mailbox), id)
    call('ZREM', taken, id)
    if args.is_final then call('HDEL', key.outbox(string.match(id, '^(.*)%-')), id) end
  end
end
for id, state in pairs(wait) do
  if type(state) == 'number' then
    -- If the loan ran out, another wait may have the steer by now.
    if state == tonumber(call('ZSCORE', taken, id)) then call('ZREM', taken, id) end
    wait[id] = nil
  end
end
if args.is_final or not next(wait) then
  call('HDEL', waits, args.wait)
else
  call('HSET', waits, args.wait, cjson.encode(wait))
end
call('PUBLISH', channel.steers(args.mailbox), '')
return reply()
