-- The edits of a session and its descendants, leaving out the isolated ones. The raw values are JSON, one a session.
local top = visible(args.session)
if not top then return refuse('session', args.session) end
local tree, found, settled = {top}, {}, true
for _, s in ipairs(tree) do
  settled = settled and is_settled(s)
  if not s.files then
    local layers = table.concat(call('LRANGE', key.layers(s.id), 0, -1), ' ')
    found[#found + 1] = cjson.encode({id = s.id, edits = read_hash(key.edits(s.id)), layers = layers})
    for _, child in ipairs(call('LRANGE', key.children(s.id), 0, -1)) do tree[#tree + 1] = session(child) or nil end
  end
end
return reply({conversation = top.conversation, settled = settled, isolated = top.files ~= nil}, found)
