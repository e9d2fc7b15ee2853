-- Record that the next tool call is about to have its side effect.
local s, why = acting_agent(args.lease)
if not s then return refuse(why) end
set(s, {begun = 1})
return reply()
