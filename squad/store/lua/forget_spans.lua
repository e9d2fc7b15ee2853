-- Remove the ended turns that follow as raw values, as take_spans.lua gave them.
even_when_full()
for _, queue in ipairs(args.queues) do call('ZREM', key.spans(queue), unpack(ARGV, 2)) end
return reply()
