-- Keep a chore for longer, and say which copy of its tree counts now.
local chore = args.chore
if not holds(chore) then return reply({lost = true}) end
prolong(chore)
return reply({copy = chore.root and call('HGET', key.copy(chore.root), 'name') or nil})
