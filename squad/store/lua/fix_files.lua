-- Fix the commit that a session's ref stands for. All attempts get the one that the first of them found.
local s = owned(args.lease)
if not s then return refuse('fenced') end
local first = s.heard and session(s.parent) or s
if first == s or not first.resolved then set(first, {files = args.files, resolved = 1}) end
set(s, {files = first.files})
return reply({files = s.files})
