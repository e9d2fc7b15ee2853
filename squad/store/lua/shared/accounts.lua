-- What a model call reserves before it is made, and what it is charged afterwards.

local AMOUNTS = {'requests', 'tokens', 'nanodollars'}

local function read_budget(conversation, scope)
  local stored = call('HGET', key.budgets(conversation), scope)
  return stored and cjson.decode(stored)
end

local function write_budget(conversation, scope, budget)
  call('HSET', key.budgets(conversation), scope, cjson.encode(budget))
end

-- Its `AMOUNTS` so far, in order. A conversation that format 1 or 2 began keeps no such sums.
local function conversation_sums(conversation)
  local sums = call('HMGET', key.conversation(conversation), unpack(AMOUNTS))
  return sums[1] and sums
end

local function spent_by(conversation)
  local sums = conversation_sums(conversation)
  if sums then return {requests = number(sums[1]), tokens = number(sums[2]), nanodollars = number(sums[3])} end
  local spent = {requests = 0, tokens = 0, nanodollars = 0}
  for _, member in ipairs(call('LRANGE', key.members(conversation), 0, -1)) do
    local used = call('HMGET', key.session(member), 'requests', 'input_tokens', 'output_tokens', 'nanodollars')
    spent.requests = spent.requests + number(used[1])
    spent.tokens = spent.tokens + number(used[2]) + number(used[3])
    spent.nanodollars = spent.nanodollars + number(used[4])
  end
  return spent
end

local function add_to_conversation(s, usage)
  local sums = conversation_sums(s.conversation)
  if not sums then return end
  call('HSET', key.conversation(s.conversation), 'requests', sums[1] + number(usage.requests),
    'tokens', sums[2] + usage.input_tokens + usage.output_tokens, 'nanodollars', sums[3] + number(usage.nanodollars))
end

-- Create a budget, or change its limits. The conversation's own also counts what was spent before it was set.
local function limit_budget(conversation, scope, limits)
  local budget = read_budget(conversation, scope)
  if not budget then
    local spent = scope == 'conversation' and spent_by(conversation) or {requests = 0, tokens = 0, nanodollars = 0}
    budget = {spent = spent, held = {requests = 0, tokens = 0, nanodollars = 0}}
  end
  budget.limits = limits
  write_budget(conversation, scope, budget)
end

-- The budgets that a session draws on, by scope.
local function budgets_of(s)
  local budgets = {}
  for scope in string.gmatch('conversation ' .. (s.budgets or ''), '%S+') do
    budgets[scope] = read_budget(s.conversation, scope) or nil
  end
  return budgets
end

-- Whether the next model call must ask for admission, whatever limits its worker has.
local function is_gated(s)
  return call('EXISTS', key.budgets(s.conversation), key.pauses) > 0
end

local function leave_line(s)
  if s.line then call('ZREM', key.line(s.line), s.id) end
  set(s, {line = false})
end

-- Replace the session's reservation by what its call `used`. Amounts that are unknown are charged as reserved.
local function charge(s, used)
  local reserved = s.reservation and cjson.decode(s.reservation) or {scopes = {}, limits = {}}
  for scope, budget in pairs(budgets_of(s)) do
    for _, amount in ipairs(AMOUNTS) do
      budget.spent[amount] = budget.spent[amount] + (used[amount] or reserved[amount] or 0)
      if reserved.scopes[scope] then budget.held[amount] = budget.held[amount] - reserved[amount] end
    end
    write_budget(s.conversation, scope, budget)
  end
  for _, limit in ipairs(reserved.limits) do
    if limit.concurrent then call('SREM', key.calling(limit.name), s.id) end
    if limit.ms_per_token and used.tokens then
      call('HINCRBYFLOAT', key.pace, 'tokens ' .. limit.name, (used.tokens - reserved.expected) * limit.ms_per_token)
    end
  end
  set(s, {reservation = false})
end

local function count(counter, amount)
  if amount ~= 0 then call('HINCRBY', key.counters, counter, amount) end
end

local USAGE = {'requests', 'input_tokens', 'output_tokens', 'cached_tokens', 'nanodollars', 'unpriced'}

-- The sums are text, because cjson rounds a number to 14 digits.
local function add_usage(sum, usage)
  for _, field in ipairs(USAGE) do
    if usage[field] then sum[field] = string.format('%.0f', number(sum[field]) + usage[field]) end
  end
  return sum
end

-- What all the session's descendants have used. Format 1 kept no such sum, so its trees are added up.
local function delegated_usage(s)
  if s.delegated then return cjson.decode(s.delegated) end
  local sum = {}
  for _, id in ipairs(call('LRANGE', key.children(s.id), 0, -1)) do
    local child = session(id)
    if child then add_usage(add_usage(sum, child), delegated_usage(child)) end
  end
  return sum
end

-- From the top down, so that a sum which has yet to be added up does not meet this call twice.
local function add_to_ancestors(s, usage)
  local parent = s.parent and session(s.parent)
  if not parent then return end
  add_to_ancestors(parent, usage)
  set(parent, {delegated = cjson.encode(add_usage(delegated_usage(parent), usage))})
end

local function add_to_ledger(s, usage, moment)
  local day, row = math.floor(moment / (24 * 3600 * 1000)), cjson.encode({s.model, s.preset})
  local stored = call('HGET', key.ledger(day), row)
  if not stored then call('ZADD', key.days, day, day) end
  call('HSET', key.ledger(day), row, cjson.encode(add_usage(cjson.decode(stored or '{}'), usage)))
end

-- Add a call's `usage` to every sum that it belongs in. The session's own go in `changes`, which the caller will set.
local function account(s, usage, changes, gated)
  for field, amount in pairs(usage) do
    changes[field] = number(s[field]) + amount
    count(field, amount)
  end
  add_to_ancestors(s, usage)
  add_to_conversation(s, usage)
  -- Otherwise the migration will add all of the session's calls.
  if s.indexed then add_to_ledger(s, usage, now) end
  leave_line(s)
  if not (gated or s.reservation) then return end
  -- A provider that counts no input has reported no usage at all.
  local tokens = usage.input_tokens + usage.output_tokens
  local used = {requests = 1, tokens = tokens, nanodollars = usage.nanodollars}
  charge(s, usage.input_tokens > 0 and used or {requests = 1})
end
