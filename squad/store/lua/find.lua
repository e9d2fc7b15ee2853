-- Up to `count` sessions, newest first, with places from `since` to just under `below`, that are in an index of every
-- group. Each group in turn skips to its next place, so the rarest sets the pace, however large the others are.
-- A source is a function that returns its highest place under a bound. It may be told the highest that can be.
local MOST_SEEKS = 2000
local seeks = 0

local function index(name)
  local head
  return function(below, candidate)
    if head == nil or head and head >= below then
      seeks = seeks + 1
      -- Unlike a seek, a look-up takes no longer in a large index.
      head = candidate and call('ZSCORE', key.index(name), candidate) and candidate or
        call('ZRANGE', key.index(name), '(' .. below, '-', 'BYLEX', 'REV', 'LIMIT', 0, 1)[1] or false
    end
    return head
  end
end

local function highest(places, below)
  local best
  for _, each in ipairs(places) do
    if each < below and (not best or each > best) then best = each end
  end
  return best
end

-- Fingerprints have no index, so it reads them in turn. Where it pauses, it gives a place that is `ruled_out`.
local ruled_out = {}
local function fingerprinted(marks)
  local AT_ONCE = 32
  local stops, at
  local function has_marks(member)
    for _, wanted in ipairs(marks) do
      if not string.find(member, wanted, 1, true) then return false end
    end
    return true
  end
  local function read(below)
    local page = call('ZRANGE', key.fingerprints, '(' .. below, '-', 'BYLEX', 'REV', 'LIMIT', 0, AT_ONCE)
    stops, at = {is_last = #page < AT_ONCE}, 1
    for i, member in ipairs(page) do
      seeks = seeks + 0.25 + #member / 500
      local is_match = has_marks(member)
      if is_match or i == AT_ONCE then
        stops[#stops + 1] = string.match(member, '^%S+')
        ruled_out[stops[#stops]] = not is_match
      end
    end
  end
  return function(below)
    if not stops or not (stops.is_last or stops[#stops] < below) then read(below) end
    while stops[at] and stops[at] >= below do at = at + 1 end
    return stops[at]
  end
end

local function any_of(names, fingerprints)
  local sources = {}
  for i, name in ipairs(names) do sources[i] = name == 'fingerprints' and fingerprints or index(name) end
  return function(below, candidate)
    local heads = {}
    for _, source in ipairs(sources) do heads[#heads + 1] = source(below, candidate) or nil end
    return highest(heads, below)
  end
end

-- A tree is small, so it needs no index.
local function tree(top)
  local places = {}
  local function add(s)
    places[#places + 1] = place(s)
    for _, child in ipairs(children(s)) do add(glance(child, 'created')) end
  end
  add(top)
  return function(below) return highest(places, below) end
end

-- Stands in for the indexes until the migration has built them.
local function every_session(below)
  local created, places = string.sub(below, 1, TIME_DIGITS), {}
  local earlier = call('ZRANGE', key.recent, '(' .. created, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, 1, 'WITHSCORES')
  for i, id in ipairs(call('ZRANGEBYSCORE', key.recent, created, created)) do places[i] = created .. id end
  seeks = seeks + 2
  return highest(places, below) or earlier[1] and place({id = earlier[1], created = earlier[2]})
end

-- Reading a task counts as seeks, so that a search gives way to other callers as often as any query does.
local function has_pieces(at)
  local id = string.sub(at, TIME_DIGITS + 1)
  local s = glance(id, 'label', 'past')
  if not s then return false end
  local task = s.first_message or message_at(s, 0) or ''
  seeks = seeks + 2 + #task / 250
  -- The caller searches what is found again, so it can be left the longest tasks.
  if #task > PAGE_BYTES then return true end
  local text = string.lower(id .. ' ' .. s.label .. ' ' .. task)
  for _, piece in ipairs(args.pieces) do
    if not string.find(text, piece, 1, true) then return false end
  end
  return true
end

local sources = {}
if args.tree then
  if not known(args.tree) then return refuse('session', args.tree) end
  sources[1] = tree(session(args.tree))
end
if is_migrated() then
  local fingerprints = fingerprinted(args.marks)
  for _, names in ipairs(args.groups) do sources[#sources + 1] = any_of(names, fingerprints) end
else
  sources[#sources + 1] = every_session
end

-- One more than was asked for shows whether there is another page.
local found, below = {}, args.below
while below and #found <= args.count and seeks < MOST_SEEKS do
  local first, last
  for _, source in ipairs(sources) do
    last = source(below, last)
    first = first or last
    -- Nothing sorts between a place and this bound.
    below = last and last >= args.since and last .. '0' or nil
    if not below then break end
  end
  if below and first == last then
    below = last
    if not ruled_out[last] and (not args.pieces or has_pieces(last)) then found[#found + 1] = last end
  end
end

local page = page_of_reports({unpack(found, 1, math.min(#found, args.count))}, function(at)
  local s = known(string.sub(at, TIME_DIGITS + 1))
  return s and (args.patches and full_report(s) or report(s))
end)
return reply({reports = page.reports, cursor = page.looked_at < #found and found[page.looked_at] or below})
