-- Lend a worker the ended turns whose spans it should export. Those that it does not confirm are lent again.
local BATCH = 100
local taken, looked_at = {}, 0
even_when_full()
for _, queue in ipairs(args.queues) do
  for _, name in ipairs(due(key.spans(queue), now, BATCH - looked_at)) do
    local s = session(string.match(name, '^%S+'))
    taken[name] = s and ended_spans(s)[name] or nil
    if taken[name] then
      call('ZADD', key.spans(queue), now + args.loan_ms, name)
    else
      call('ZREM', key.spans(queue), name)
    end
    looked_at = looked_at + 1
  end
end
return reply({turns = taken, more = looked_at == BATCH})
