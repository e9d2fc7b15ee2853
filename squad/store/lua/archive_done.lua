-- End a chore. That of a tree which is still in Redis comes again.
local chore = args.chore
even_when_full()
if chore.kind == 'tree' then
  if not holds(chore) then return reply() end
  call('HDEL', key.copy(chore.root), 'claim')
  if not field_of(chore.root, 'archived') then chore.again = now + short_while() end
elseif chore.kind == 'blobs' then
  if holds(chore) and is_all_archived(chore.conversation) and call('EXISTS', key.blobs(chore.conversation)) == 1 then
    chore.again = now + short_while()
  end
end
if chore.again then call('ZADD', key.chores, chore.again, chore.name) else call('ZREM', key.chores, chore.name) end
return reply()
