-- The host will drop this wait's answer, whether the wait has yet to begin, is under way or has ended.
-- Without a conversation there is nothing to wait for, and nothing would ever delete the record.
if call('EXISTS', key.conversation(args.conversation)) == 0 then return reply() end

even_when_full()
local taken, waits = key.taken(args.mailbox), key.waits(args.mailbox)
local wait = cjson.decode(call('HGET', waits, args.wait) or '{}')
if args.take_back then
  for id, state in pairs(wait) do
    if state == 'sent' and call('HEXISTS', key.outbox(string.match(id, '^(.*)%-')), id) == 1 then
      call('ZADD', key.steers(args.mailbox), 0, id)
    elseif state == tonumber(call('ZSCORE', taken, id)) then
      call('ZREM', taken, id)
    end
  end
  wait = {}
end
wait.cancelled = true
call('HSET', waits, args.wait, cjson.encode(wait))
call('PUBLISH', channel.steers(args.mailbox), '')
return reply()
