-- A page of one conversation's sessions, oldest first; or of all sessions, newest first.
local last = args.offset + args.count - 1
local ids
if args.conversation then
  ids = call('LRANGE', key.members(args.conversation), args.offset, last)
else
  ids = call('ZREVRANGE', key.recent, args.offset, last)
end
local page = page_of_reports(ids, function(id)
  local s = visible(id)
  return s and (args.patches and full_report(s) or report(s))
end)
page.more = page.looked_at < #ids or #ids == args.count
return reply(page)
