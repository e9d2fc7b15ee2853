-- Say why a running turn cannot store its step; or, without a note, that it could after all.
local s = owned(args.lease)
if s then
  even_when_full()
  set(s, {note = args.note or false})
end
return reply()
