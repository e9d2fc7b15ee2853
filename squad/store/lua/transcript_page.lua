-- Up to `count` messages from `offset`, which counts from the end if it is negative. A large page ends early.
local s = visible(args.session)
if not s then return refuse('session', args.session) end
s = s.winner and session(s.winner) or s
local total = transcript_length(s)
local first = args.offset < 0 and math.max(total + args.offset, 0) or args.offset
local last = math.min(first + (args.count or total), total)
return reply({owner = s.id, first = first, total = total}, messages_between(s, first, last))
