-- A page of one conversation's sessions, oldest first.
local ids = call('LRANGE', key.members(args.conversation), args.offset, args.offset + args.count - 1)
local page = page_of_reports(ids, function(id)
  local s = known(id)
  return s and (args.patches and full_report(s) or report(s))
end)
page.more = page.looked_at < #ids or #ids == args.count
return reply(page)
