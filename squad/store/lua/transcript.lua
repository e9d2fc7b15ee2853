local s = visible(args.session)
if not s then return refuse('session', args.session) end
s = s.winner and session(s.winner) or s
return reply({}, whole_transcript(s))
