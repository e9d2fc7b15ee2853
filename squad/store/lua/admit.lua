-- Admit one model call under the session's budgets and the fleet's rate limits, or say how long to wait.
local s, why = acting_agent(args.lease)
if not s then return refuse(why) end
if s.reservation then return reply({output = cjson.decode(s.reservation).output}) end

local LEAST_OUTPUT = 16
local POLL_MS = 25
-- Time that was left unused may be made up for this long, so that a caller who is a little late wastes none.
local SLACK_MS = 250
-- In a line, a priority counts as having come this much earlier. So it passes others, but not for ever.
local HEAD_START_MS = {high = 600000, normal = 0, low = -600000}

local budgets, price = budgets_of(s), args.price

local function needs(output)
  local cost = price and math.ceil(args.input * price.input + output * price.output) or 0
  return {requests = 1, tokens = args.input + output, nanodollars = cost}
end

-- The most output that every budget could pay for if no other call were under way; or why there is none.
local function affordable_output()
  local output, least = nil, needs(LEAST_OUTPUT)
  for _, budget in pairs(budgets) do
    if budget.limits.nanodollars and not price then return nil, {unpriced = true} end
    for amount, limit in pairs(budget.limits) do
      local left = limit - budget.spent[amount]
      if least[amount] > left then
        return nil, {exhausted = amount, limit = limit, spent = budget.spent[amount], needed = least[amount]}
      elseif amount == 'tokens' then
        output = math.min(output or args.output, left - args.input)
      elseif amount == 'nanodollars' and price.output > 0 then
        output = math.min(output or args.output, math.floor((left - needs(0).nanodollars) / price.output))
      end
    end
  end
  return output
end

-- What is in the way: its name, the time until it may not be, and the time that each caller ahead adds.
local function obstacle(needed)
  local paused_until = number(call('ZSCORE', key.pauses, s.model))
  if paused_until > now then return 'pause ' .. s.model, paused_until - now, POLL_MS end
  for scope, budget in pairs(budgets) do
    for amount, limit in pairs(budget.limits) do
      if budget.spent[amount] + budget.held[amount] + needed[amount] > limit then
        return 'budget ' .. scope .. ' ' .. s.conversation, POLL_MS, 4 * POLL_MS
      end
    end
  end
  for _, limit in ipairs(args.limits) do
    local name = 'limit ' .. limit.name
    local pace = call('HMGET', key.pace, 'requests ' .. limit.name, 'tokens ' .. limit.name)
    local opens = math.max(limit.ms_per_request and number(pace[1]) or 0, limit.ms_per_token and number(pace[2]) or 0)
    local gap = math.max(limit.ms_per_request or 0, (limit.ms_per_token or 0) * args.expected)
    if opens > now then return name, opens - now, gap / 2 end
    if limit.concurrent and call('SCARD', key.calling(limit.name)) >= limit.concurrent then
      return name, POLL_MS, math.max(gap / 2, 4 * POLL_MS / limit.concurrent)
    end
  end
end

local function advance(field, milliseconds)
  call('HSET', key.pace, field, math.max(number(call('HGET', key.pace, field)), now - SLACK_MS) + milliseconds)
end

local output, refusal = affordable_output()
if refusal then return reply(refusal) end
local reservation = needs(output or args.output)

local line, wait, gap = obstacle(reservation)
if line then
  -- A place in line only spreads out the times at which callers ask again, so an absent one blocks nobody.
  if s.line ~= line then leave_line(s) end
  call('ZADD', key.line(line), 'NX', now - HEAD_START_MS[priority_of(s)], s.id)
  set(s, {line = line})
  return reply({wait_ms = wait + call('ZRANK', key.line(line), s.id) * gap, waits_for = string.match(line, '%S+')})
end

reservation.output, reservation.expected = output, args.expected
reservation.limits, reservation.scopes = args.limits, {}
for scope, budget in pairs(budgets) do
  for _, amount in ipairs(AMOUNTS) do budget.held[amount] = budget.held[amount] + reservation[amount] end
  reservation.scopes[scope] = true
  write_budget(s.conversation, scope, budget)
end
for _, limit in ipairs(args.limits) do
  if limit.concurrent then call('SADD', key.calling(limit.name), s.id) end
  if limit.ms_per_request then advance('requests ' .. limit.name, limit.ms_per_request) end
  if limit.ms_per_token then advance('tokens ' .. limit.name, limit.ms_per_token * args.expected) end
end
set(s, {reservation = cjson.encode(reservation)})
leave_line(s)
return reply({output = output})
