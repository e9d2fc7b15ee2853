-- How many of the messages from `first` to just before `last` are the model's. It may stop early, and says where.
local MOST_MESSAGES, MOST_BYTES = 500, 2 * 1024 * 1024
local s = visible(args.session)
if not s then return refuse('session', args.session) end
local position, replies, bytes = args.first, 0, 0
while position < math.min(args.last, args.first + MOST_MESSAGES) and bytes < MOST_BYTES do
  local message = message_at(s, position)
  local role = string.match(message, '^{"role":"(%a+)"') or cjson.decode(message).role
  position, replies, bytes = position + 1, replies + (role == 'assistant' and 1 or 0), bytes + #message
end
return reply({replies = replies, reached = position})
