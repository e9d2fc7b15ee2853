-- Every field of a session's hash. A field that does not apply is absent, and a flag is 1 or absent.
-- Times are in milliseconds on Redis's clock. A test holds the scripts to this list.

-- Fixed at the start.
--   id
--   conversation
--   parent         the session that started it, if an agent did
--   root           the top of its tree, whose log holds its events
--   depth          how many of its ancestors are agents
--   label
--   preset
--   spec           JSON: a SessionSpec
--   metadata       JSON: the caller's own values
--   indexed        the names of its metadata's indexes, with spaces between. Absent until format 1's are migrated.
--                  It is 'fingerprint' once the archive has replaced them with one
--   created
--   timeout        how long each turn may take
--   priority       'low' or 'high'. Absent for normal
--   budgets        the scopes that it draws on besides the conversation's, with spaces between
--   mailbox        where its steers go, if no agent started it
--   notifies       flag: a turn ends with a steer, unless its message says otherwise
--   streams        flag: every reply is streamed

-- Fixed by the first claim.
--   model          until then, the one that was asked for. Only a fallback changes it later
--   system         the digest of its system prompt
--   files          JSON, if isolated: the Files that it began with

-- Where it is.
--   status
--   queue
--   lane           the lane that it is queued in
--   ranked         flag: it is in its conversation's backlog too. Formats 1 and 2 had none
--   delayed        flag: it is postponed
--   note           why it is postponed, or cannot store its step
--   owner          the token of the lease on it
--   worker         who holds that lease
--   line           the limit or budget that it waits for

-- The latest turn.
--   turn           its number, from 1
--   started        when a worker first claimed it
--   time_left      of its timeout, when that last stood still
--   steps          model calls that count towards max_iterations
--   attempts       model calls that have failed since the last checkpoint
--   failed_models  the models that it has left for a fallback, with spaces between
--   reservation    JSON: what the model call under way holds of budgets and limits
--   open           JSON: the tool calls that have no result yet
--   begun          flag: the first of those may have had its side effect
--   acted          the place in the transcript of the last tool call that changed the store
--   watched        'session' or 'tree': a reader wants replies streamed
--   notify         flag: it owes a steer
--   mismatch       how its answer fails the output schema
--   mismatches     how many answers were sent back for that

-- Its check.
--   protected      if it is not isolated: the digest of its protected files' state before its first step
--   unchecked      the transcript's length after an answer that the check has yet to judge
--   checks         how often the check has run in this turn
--   check_failures how many of those runs failed
--   check          JSON: this turn's latest Check, unless it passed on an answer that was not the last

-- Asks.
--   ask            JSON: its open ask
--   answer         JSON: what became of this turn's latest ask, and which call that was about
--   asked          how many it has opened, over all its turns
--   asking         the open asks of it and its descendants

-- Attempts.
--   attempt_models  JSON, for a session of attempts: the model of each
--   at_once        how many of them run together
--   tried          how many of them this turn has got to
--   winner         the one that passed first
--   resolved       flag: its `files` name a commit, and no longer just a ref
--   heard          for an attempt: how many messages of its parent's transcript it has been given

-- Forks.
--   forked_from    the original
--   forked_at      how many of that one's steps it began with
--   past           JSON: whose messages and layers come before its own, and how many
--   past_length    how many messages those are
--   fork_note      JSON: a message that goes before the first that it is sent
-- One that format 2 stored may have `past_patch`, the digest of the patch that it began with.

-- Traces.
--   traceparent    for a root: the span that its caller started it under
--   first_span     for a root without one: the id of the span at the top of its trace
--   span           JSON: this turn's open span, once a worker that exports traces has claimed it or a descendant
--   last_span      the traceparent of the latest span that it had
--   began          JSON, if it has had one: when this turn began, where in the transcript, and under which span
--   ended_spans    JSON: the ended turns whose spans are not yet exported

-- The archive.
--   archived       a token of when it left. Its hash is a stub, to which `session` adds its summary

-- Crashes.
--   lost           the workers that lost it since its last checkpoint, with spaces between
--   suspicion      how many deaths are held against it
--   died_in_tool   flag: one of them came during a tool call

-- How the turn ends.
--   stop           the finish reason to come, while it waits for its worker and children to stop
--   stop_error     the error to come
--   next_turn      'notify': a message that came meanwhile asked for a steer
--   denied         how many of the messages still in `later` get no turn, because a cancel came after them
--   finish_reason  present exactly when it is settled
--   finished
--   error
--   text           the model's latest words
--   output         JSON: the answer, if it has an output schema

-- Over all its turns.
--   max_steps      the max_iterations that a resumed batch gave it, in place of its spec's
--   first_model    the model that it had before any fallback
--   model_since    the transcript's length at the latest fallback
--   live           its unsettled children
--   spawned        for a root: the sessions that agents have started in its tree
--   compaction     JSON: the summary that the model sees in place of the early transcript
--   measure        the last request's input tokens, a space, and the transcript's length then
--   tree           if isolated: the git tree of its files now
--   patch_chain    if isolated: the blobs that make up its patch, with spaces between (see patches.py)
--   changes        if isolated: a line that sums up its patch
--   bill           the id of the latest failed call that was counted, so that a repeat is not
--   requests
--   input_tokens
--   output_tokens
--   cached_tokens
--   nanodollars    the cost of the calls whose price is known
--   unpriced       how many others there were
--   delegated      JSON: those six, summed over its descendants. Absent until one of them makes a call in this format
