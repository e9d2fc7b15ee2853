-- Take a session that is about to be archived out of its metadata's indexes, and give it a fingerprint instead.
-- It keeps that if it comes back.
if not holds(args.chore) then return reply({lost = true}) end
local s = session(args.session)
if s.indexed == 'fingerprint' then return reply() end
remove_from_indexes(s.id)
set(s, {indexed = 'fingerprint'})
add_to_indexes(s)
call('ZADD', key.fingerprints, 0, place(s) .. args.fingerprint)
return reply()
