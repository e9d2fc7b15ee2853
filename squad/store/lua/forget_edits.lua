-- Drop the edits that were undone. `edits` holds pairs of a session and an edit's id.
for _, undone in ipairs(args.edits) do
  local name = key.edits(undone[1])
  local open = call('HGET', name, 'open')
  open = open and cjson.decode(open)
  if open and open.id == undone[2] then
    call('HDEL', name, 'open')
    call('SREM', key.editing(open.root), undone[1])
  end
  call('HDEL', name, undone[2])
end
return reply()
