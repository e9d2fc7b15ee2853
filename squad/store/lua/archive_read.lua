-- A piece of a tree's contents, from the cursor `at` on. Each raw value has a label: its session, its key, and its
-- place in a list or its field in a hash.
local MOST_VALUES, MOST_BYTES = 500, 512 * 1024
local chore, at = args.chore, args.at
if not holds(chore) then return reply({lost = true}) end

local labels, values, bytes, stays = {}, {}, 0, {}
for _, field in ipairs(CHANGING) do stays[field] = true end

-- Returns whether the piece is full.
local function add(id, name, field, value)
  labels[#labels + 1], values[#values + 1], bytes, at.after = {id, name, field}, value, bytes + #value, field
  return #values == MOST_VALUES or bytes > MOST_BYTES
end

local function read(id, name, kind)
  local stored = key[name](id)
  if kind == 'list' then
    for position = (at.after or -1) + 1, call('LLEN', stored) - 1 do
      if add(id, name, position, call('LINDEX', stored, position)) then return true end
    end
  elseif kind == 'string' then
    local value = not at.after and call('GET', stored)
    return value and add(id, name, '', value)
  else
    local fields = call(kind == 'hash' and 'HKEYS' or 'SMEMBERS', stored)
    table.sort(fields)
    for _, field in ipairs(fields) do
      local is_wanted = (not at.after or field > at.after) and not (name == 'session' and stays[field])
      if is_wanted and add(id, name, field, kind == 'hash' and call('HGET', stored, field) or '') then return true end
    end
  end
end

while at.session <= #chore.sessions do
  local is_full = read(chore.sessions[at.session], unpack(ARCHIVED_KEYS[at.key]))
  if is_full then return reply({labels = labels, at = at}, values) end
  at.after, at.key = nil, at.key % #ARCHIVED_KEYS + 1
  if at.key == 1 then at.session = at.session + 1 end
end
return reply({labels = labels}, values)
