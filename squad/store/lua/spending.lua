-- The ledger's rows for the days from `since` to just `before`, stopping early if they are many.
local MOST_DAYS, MOST_ROWS = 200, 2000
local result, rows = {days = {}, is_whole = is_migrated()}, 0
for i, day in ipairs(call('ZRANGEBYSCORE', key.days, args.since, '(' .. args.before, 'LIMIT', 0, MOST_DAYS + 1)) do
  if i > MOST_DAYS or rows > MOST_ROWS then
    result.next = {since = tonumber(day)}
    break
  end
  result.days[day] = read_hash(key.ledger(day))
  for _ in pairs(result.days[day]) do rows = rows + 1 end
end
return reply(result)
