-- Add sessions that format 1 stored to the indexes and the ledger. It kept no sums by day, so all that a session
-- has used goes to the day of its latest turn.
for id, indexed in pairs(args.indexed) do
  local s = session(id)
  if s and not s.indexed then
    set(s, {indexed = indexed})
    add_to_indexes(s)
    if s.requests then add_to_ledger(s, s, s.finished or s.started or s.created) end
  end
end
return reply()
