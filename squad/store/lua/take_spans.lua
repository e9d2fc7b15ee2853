-- Lend a worker the ended turns whose spans it should export. Those that it does not confirm are lent again.
local BATCH = 200
local taken = {}
even_when_full()
for _, queue in ipairs(args.queues) do
  for _, turn in ipairs(due(key.spans(queue), now, BATCH - #taken)) do
    call('ZADD', key.spans(queue), now + args.loan_ms, turn)
    taken[#taken + 1] = turn
  end
end
return reply({}, taken)
