-- Every field of a session's hash. A field that does not apply is absent, and a flag is 1 or absent.
-- Times are in milliseconds on Redis's clock. No script includes this file: tests hold the scripts to it.

return {
  -- Fixed at the start.
  'id',
  'conversation',
  'parent',         -- the session that started it, if an agent did
  'root',           -- the top of its tree, whose log holds its events
  'depth',          -- how many ancestors it has
  'label',
  'preset',
  'spec',           -- JSON: a SessionSpec
  'metadata',       -- JSON: the caller's own values
  'created',
  'timeout',        -- how long each turn may take
  'budgets',        -- the scopes that it draws on besides the conversation's, with spaces between
  'mailbox',        -- where its steers go, if no agent started it
  'notifies',       -- flag: a turn ends with a steer, unless its message says otherwise
  'streams',        -- flag: every reply is streamed

  -- Fixed by the first claim.
  'model',          -- until then, the one that was asked for
  'system',         -- the digest of its system prompt
  'files',          -- JSON, if isolated: the Files that it began with

  -- Where it is.
  'status',
  'queue',
  'lane',           -- the lane that it is queued in
  'delayed',        -- flag: it is postponed
  'note',           -- why it is postponed
  'owner',          -- the token of the lease on it
  'worker',         -- who holds that lease
  'line',           -- the limit or budget that it waits for

  -- The latest turn.
  'turn',           -- its number, from 1
  'started',        -- when a worker first claimed it
  'time_left',      -- of its timeout, when that last stood still
  'steps',          -- model calls that count towards max_iterations
  'attempts',       -- model calls that have failed since the last checkpoint
  'reservation',    -- JSON: what the model call under way holds of budgets and limits
  'open',           -- JSON: the tool calls that have no result yet
  'begun',          -- flag: the first of those may have had its side effect
  'acted',          -- the place in the transcript of the last tool call that changed the store
  'watched',        -- 'session' or 'tree': a reader wants replies streamed
  'notify',         -- flag: it owes a steer
  'mismatch',       -- how its answer fails the output schema
  'mismatches',     -- how many answers were sent back for that

  -- Crashes.
  'lost',           -- the workers that lost it since its last checkpoint, with spaces between
  'suspicion',      -- how many deaths are held against it
  'died_in_tool',   -- flag: one of them came during a tool call

  -- How the turn ends.
  'stop',           -- the finish reason to come, while it waits for its worker and children to stop
  'stop_error',     -- the error to come
  'next_turn',      -- 'notify': a message that came meanwhile asked for a steer
  'finish_reason',  -- present exactly when it is settled
  'finished',
  'error',
  'text',           -- the model's latest words
  'output',         -- JSON: the answer, if it has an output schema

  -- Over all its turns.
  'live',           -- its unsettled children
  'spawned',        -- for a root: the sessions that agents have started in its tree
  'compaction',     -- JSON: the summary that the model sees in place of the early transcript
  'measure',        -- the last request's input tokens, a space, and the transcript's length then
  'tree',           -- if isolated: the git tree of its files now
  'changes',        -- if isolated: a line that sums up its patch
  'requests',
  'input_tokens',
  'output_tokens',
  'cached_tokens',
  'nanodollars',    -- the cost of the calls whose price is known
  'unpriced',       -- how many others there were
}
