-- The reports of those of the sessions that have settled.
for _, id in ipairs(args.sessions) do
  if call('EXISTS', key.session(id)) == 0 then return refuse('session', id) end
end
return reply(page_of_reports(args.sessions, function(id)
  return call('HEXISTS', key.session(id), 'finish_reason') == 1 and full_report(session(id))
end))
