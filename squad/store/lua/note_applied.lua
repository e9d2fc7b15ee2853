local s = visible(args.session)
if not s then return refuse('session', args.session) end
local trees = call('HGET', key.applied(s.id), args.destination) or ''
if string.sub(trees, -#args.tree) ~= args.tree then
  call('HSET', key.applied(s.id), args.destination, trees .. ' ' .. args.tree)
end
return reply()
