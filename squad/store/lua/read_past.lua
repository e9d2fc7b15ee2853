-- All that a fork is planned from. The raw values are the transcript's first page.
local s = visible(args.session)
if not s then return refuse('session', args.session) end
if s.attempt_models and not s.winner then return refuse('no_winner', s.id) end
-- An attempt holds the history, and its session of attempts the options that the caller gave.
local given, label = s.heard and session(s.parent) or s, s.label
s = s.winner and session(s.winner) or s

local found, limits = stretches(s), nil
for _, stretch in ipairs(found) do
  local id = stretch.session
  stretch.messages = stretch.messages or call('LLEN', key.transcript(id))
  stretch.isolated = call('HEXISTS', key.session(id), 'files') == 1
  stretch.moments = call('LRANGE', key.moments(id), 0, -1)
  stretch.layers = stretch.isolated and first_items(key.layers(id), stretch.layers) or {}
end
-- The innermost budget that it draws on, besides the conversation's.
for scope in string.gmatch(s.budgets or '', '%S+') do
  limits = (read_budget(s.conversation, scope) or {}).limits or limits
end
local options = {
  label = label, timeout = given.timeout, metadata = given.metadata, mailbox = given.mailbox,
  notifies = given.notifies or given.parent, streams = given.streams, priority = given.priority,
}
return reply_with_messages({session = s, options = options, stretches = found, limits = limits}, s, 0)
