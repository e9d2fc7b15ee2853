-- Remove the ended turns that take_spans.lua lent under these names.
even_when_full()
for _, name in ipairs(args.names) do
  local s = session(string.match(name, '^%S+'))
  local waiting = s and ended_spans(s) or {}
  if waiting[name] then
    call('ZREM', key.spans(waiting[name].span.queue), name)
    waiting[name] = nil
    set(s, {ended_spans = next(waiting) ~= nil and cjson.encode(waiting)})
  end
end
return reply()
