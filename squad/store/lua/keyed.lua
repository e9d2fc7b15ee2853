-- The session that an idempotency key began, if it began one, and the fingerprint that came with the key.
local first = first_call(args.retry)
if not first then return reply() end
return reply({report = full_report(session(first.session)), fingerprint = first.fingerprint})
