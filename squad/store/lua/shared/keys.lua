-- Every key and channel. The variable part comes last, so no text can make one key collide with another.

local function under(prefix)
  return function(name) return 'squad:' .. prefix .. ':' .. name end
end

local key = {
  format = 'squad:format',              -- string: the stored format's version
  recent = 'squad:recent',              -- zset: session -> when it was created
  fingerprints = 'squad:fingerprints',  -- zset: a session's place and then its metadata's fingerprint (see listing.py)
  retries = 'squad:retries',            -- hash: an idempotency key -> its first call, or a batch's conversation
  expiry = 'squad:expiry',              -- zset: settled conversation -> when it goes
  leases = 'squad:leases',              -- zset: running session -> when its lease runs out
  claims = 'squad:claims',              -- hash: a lease's token -> its session, if the wake-up named another
  delayed = 'squad:delayed',            -- zset: postponed session -> when it is due
  deadlines = 'squad:deadlines',        -- zset: session -> when its timeout ends it
  asks = 'squad:asks',                  -- zset: session with an open ask -> when that expires
  unsettled = 'squad:unsettled',        -- hash: queue -> number of unsettled sessions
  lanes = 'squad:lanes',                -- set: lanes that hold queued sessions or wake-ups
  workers = 'squad:workers',            -- hash: worker -> what it advertises
  alive = 'squad:alive',                -- zset: worker -> until when it counts as alive
  served = 'squad:served',              -- zset: queue -> until when a worker serves it
  suspects = 'squad:suspects',          -- hash: worker -> the one suspect turn that it runs
  pauses = 'squad:pauses',              -- zset: model -> until when a 429 holds back all calls to it
  pace = 'squad:pace',                  -- hash: rate limit -> when it admits the next call
  counters = 'squad:counters',          -- hash: the fleet's running totals, for metrics
  stopping = 'squad:stopping',          -- list: sessions that no worker holds, and that a script had no time to move on
  uploads = 'squad:uploads',            -- zset: upload that no script has kept yet -> when it counts as abandoned
  days = 'squad:days',                  -- zset: day that has a ledger -> that day, counted from 1970 in UTC
  archive = 'squad:archive',            -- hash: which archive this store has, and how that is doing
  chores = 'squad:chores',              -- zset: a chore for the archive -> when it is due (see archive.lua)

  ledger = under('ledger'),             -- hash, for a day: JSON of a model and a preset -> what their calls used
  index = under('index'),               -- zset, for something that sessions are found by: their places

  session = under('session'),           -- hash: state
  transcript = under('transcript'),     -- list: messages, only ever appended. For a fork, see past.lua
  moments = under('moments'),           -- list: where in the transcript its layers and compactions were made
  unread = under('unread'),             -- list: messages and steers that the model has not seen
  later = under('later'),               -- list: messages sent while the turn was being stopped
  calls = under('calls'),               -- set: ids of producers' calls that were already applied
  children = under('children'),         -- list: sessions that it started
  outbox = under('outbox'),             -- hash: steer -> its text and report, until acknowledged (see end_wait.lua)
  layers = under('layers'),             -- list: the blobs that hold its changes, step by step
  edits = under('edits'),               -- hash, unless isolated: id or 'open' -> Edit; 'problem' -> why one is missing
  patch = under('patch'),               -- string, in formats 1 and 2: all its changes. For a fork, see past.lua
  applied = under('applied'),           -- hash, if isolated: destination -> the trees that were applied there
  events = under('events'),             -- list, for a root session: the whole tree's events
  always = under('always'),             -- set, for a root session: requests that are approved for the whole tree
  summary = under('summary'),           -- string, if archived: JSON of the long fields that listings show, cut short
  copy = under('copy'),                 -- hash, for a root session: its tree's copy in the archive
  forks = under('forks'),               -- set, for a root session: forks in Redis that read its tree's lists

  conversation = under('conversation'), -- hash: state
  members = under('members'),           -- list: its sessions
  handoffs = under('handoffs'),         -- hash: path -> packed value (see values.lua)
  paths = under('paths'),               -- zset: its handoffs' paths. Absent if formats 1 or 2 saved any of them
  blobs = under('blobs'),               -- hash: digest -> packed value
  pieced = under('pieced'),             -- set: the uploads that hold its large values
  budgets = under('budgets'),           -- hash: scope -> its limits, and what is spent and held
  retry_keys = under('retry-keys'),     -- set: its entries in `retries`

  steers = under('steers'),             -- zset, for a mailbox: unacknowledged steer -> its place
  taken = under('taken'),               -- zset, for a mailbox: steer that a reader has -> when its loan ends
  coming = under('coming'),             -- set, for a mailbox: sessions that still owe it a steer
  waits = under('waits'),               -- hash, for a mailbox: wait over HTTP -> its record (see lend_steers.lua)

  pieces = under('pieces'),             -- hash, for an upload: index -> a piece of a compressed value

  editing = under('editing'),           -- set, for a repository's path: sessions with an open edit there

  calling = under('calling'),           -- set, for a rate limit: sessions whose call is under way
  line = under('line'),                 -- zset, for a limit or budget: waiting session -> when it came, by priority

  spans = under('spans'),               -- zset, for a queue: a span's name -> when its loan ends, or 0 before any

  queued = under('queued'),             -- zset, for a lane: session -> when it was queued
  backlog = under('backlog'),           -- zset, for a queue, priority and conversation: its sessions (see shares.lua)
  rotation = under('rotation'),         -- zset, for a queue, priority and kind of work: conversations, next first
  shares = under('shares'),             -- hash, for a queue: its counts, whose slot is next, and what wake-ups it lacks
  lane = under('lane'),                 -- hash that formats 1 and 2 kept for a lane. It is only deleted
  broker = under('celery'),             -- list, for a lane: Celery's messages (see broker.py)
}

local channel = {
  settled = under('on-settled'),        -- a session
  endings = under('on-endings'),        -- a conversation; the message is the session that settled
  events = under('on-events'),          -- a root session
  steers = under('on-steers'),          -- a mailbox
  stop = under('on-stop'),              -- a worker
}
