-- What a person has said about the agent's next tool call, if anything.
local s, why = acting_agent(args.actor)
if not s then return refuse(why) end
return reply({answer = answer_to(s, args.actor.position, args.request)})
