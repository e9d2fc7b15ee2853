-- A page of one conversation's sessions, oldest first; or of all sessions, newest first.
local last, ids = args.offset + args.count - 1, nil
if args.conversation then
  ids = call('LRANGE', key.members(args.conversation), args.offset, last)
else
  ids = call('ZREVRANGE', key.recent, args.offset, last)
end
local reports = {}
for _, id in ipairs(ids) do
  local s = visible(id)
  if s then reports[#reports + 1] = args.patches and full_report(s) or report(s) end
end
return reply({reports = reports, more = #ids == args.count})
