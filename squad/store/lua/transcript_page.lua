-- Up to `count` messages from `offset`, which counts from the end if it is negative. A large page ends early.
local MOST_BYTES = 2 * 1024 * 1024
local s = visible(args.session)
if not s then return refuse('session', args.session) end
s = s.winner and session(s.winner) or s
local total = transcript_length(s)
local first = args.offset < 0 and math.max(total + args.offset, 0) or args.offset
local messages, bytes = {}, 0
for position = first, math.min(first + args.count, total) - 1 do
  messages[#messages + 1] = message_at(s, position)
  bytes = bytes + #messages[#messages]
  if bytes > MOST_BYTES then break end
end
return reply({owner = s.id, first = first, total = total}, messages)
