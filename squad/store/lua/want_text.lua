-- Have a session, or its whole subtree, stream its replies for the rest of this turn.
local function want(s)
  if not is_settled(s) and s.watched ~= 'tree' then set(s, {watched = args.descendants and 'tree' or 'session'}) end
  for _, child in ipairs(args.descendants and children(s) or {}) do want(glance(child, 'finish_reason', 'watched')) end
end

local s = known(args.session)
if not s then return refuse('session', args.session) end
want(s)
return reply()
