-- The host will drop this wait's answer, whether the wait has yet to begin, is under way or has ended.
even_when_full()
local taken, wait = key.taken(args.mailbox), key.wait(args.wait)
if args.take_back then
  for id, state in pairs(read_hash(wait)) do
    if state == 'sent' and call('HEXISTS', key.outbox(string.match(id, '^(.*)%-')), id) == 1 then
      call('ZADD', key.steers(args.mailbox), 0, id)
    elseif tonumber(state) and tonumber(state) == tonumber(call('ZSCORE', taken, id)) then
      call('ZREM', taken, id)
    end
  end
  call('DEL', wait)
end
call('HSET', wait, 'cancelled', 'yes')
call('PEXPIRE', wait, args.memory_ms)
call('PUBLISH', channel.steers(args.mailbox), '')
return reply()
