-- How many of the messages from `first` to just before `last` are the model's. It may stop early, and says where.
local s = visible(args.session)
if not s then return refuse('session', args.session) end

local function is_reply(message)
  if not is_plain(message) then return string.sub(message, 1, 1) == 'a' end
  return (string.match(message, '^{"role":"(%a+)"') or cjson.decode(message).role) == 'assistant'
end

local messages, replies = messages_between(s, args.first, args.last), 0
for _, message in ipairs(messages) do replies = replies + (is_reply(message) and 1 or 0) end
return reply({replies = replies, reached = args.first + #messages})
