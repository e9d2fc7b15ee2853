-- The edits of a session and its descendants, leaving out the isolated ones. The raw values are JSON, one a session.
-- The sessions that do not fit in a page are named in `unread`, which the caller gives back to get the next page.
local top = visible(args.session)
if not top then return refuse('session', args.session) end
local tree, sharing, settled = {top}, {}, true
for _, s in ipairs(tree) do
  settled = settled and is_settled(s)
  if not s.files then
    sharing[#sharing + 1] = s.id
    for _, child in ipairs(children(s)) do tree[#tree + 1] = glance(child, 'finish_reason', 'files') or nil end
  end
end

local found, bytes, unread = {}, 0, {}
for _, id in ipairs(args.unread or sharing) do
  if bytes > PAGE_BYTES then
    unread[#unread + 1] = id
  else
    local layers = table.concat(call('LRANGE', key.layers(id), 0, -1), ' ')
    found[#found + 1] = cjson.encode({id = id, edits = read_hash(key.edits(id)), layers = layers})
    bytes = bytes + #found[#found]
  end
end
return reply({conversation = top.conversation, settled = settled, isolated = top.files ~= nil, unread = unread}, found)
