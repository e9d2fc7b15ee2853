-- What callers are told about a session.

local REPORTED = {
  'id', 'label', 'preset', 'model', 'parent', 'root', 'conversation', 'queue', 'status', 'finish_reason', 'text',
  'error', 'note', 'created', 'started', 'finished', 'requests', 'input_tokens', 'output_tokens', 'cached_tokens',
  'nanodollars', 'unpriced', 'metadata', 'cut_metadata', 'check',
}

-- Adds the sessions of the subtree that have an open ask to `found`, each as a glance.
local function askers(s, found)
  if s.ask then found[#found + 1] = s end
  for _, child in ipairs(s.asking and call('LRANGE', key.children(s.id), 0, -1) or {}) do
    askers(glance(child, 'ask', 'asking') or {}, found)
  end
  return found
end

local function attempts_of(s)
  local found = {}
  for i, id in ipairs(call('LRANGE', key.children(s.id), 0, -1)) do
    local attempt = glance(id, 'model', 'status', 'finish_reason', 'error', 'check')
    found[i] = {
      id = id, model = attempt.model, status = attempt.status, finish_reason = attempt.finish_reason,
      error = attempt.error, check = attempt.check, won = id == s.winner,
    }
  end
  return found
end

local function report(s)
  local fields = {first_message = s.first_message or message_at(s, 0)}
  for _, field in ipairs(REPORTED) do fields[field] = s[field] end
  fields.output = s.status == 'completed' and s.output or nil
  fields.delegated = s.delegated or cjson.encode(delegated_usage(s))
  local needs_worker = s.status == 'queued' or (s.attempt_models and s.status == 'waiting' and not s.asking)
  if needs_worker and number(call('ZSCORE', key.served, s.queue)) < now then fields.unserved = true end
  -- Not in the reply of a script that queues, which must stay cheap.
  if s.lane and #wakes == 0 then fields.standing = standing(s) end
  if s.attempt_models then fields.attempts = attempts_of(s) end
  if s.asking then
    fields.asks = {}
    for i, asker in ipairs(askers(s, {})) do fields.asks[i] = asker.ask end
  end
  return fields
end

-- Where an archived session's summary cuts something short, this tells archive_reader.py where the rest is.
local function whole_report(s, with_patch)
  local fields = report(s)
  fields.whole_in = s.shortened and {
    folder = call('HGET', key.conversation(s.conversation), 'folder'), name = call('HGET', key.copy(s.root), 'name'),
    with_patch = with_patch,
  }
  return fields
end

local function full_report(s)
  local fields = whole_report(s, true)
  if s.archived then return fields end
  fields.patch_chain = s.patch_chain
  fields.patch = s.files and not s.patch_chain and whole_patch(s, call('GET', key.patch(s.id))) or nil
  return fields
end

-- Reports on `ids` in order, stopping early if they grow large, since Redis serves nobody else meanwhile.
local function page_of_reports(ids, describe)
  local AS_LONG_AS_A_REPORT = 2500
  local reports, bytes = {}, 0
  for i, id in ipairs(ids) do
    local fields = describe(id)
    if fields then
      reports[#reports + 1] = fields
      bytes = bytes + #fields.first_message + #(fields.text or '') + #(fields.patch or '') + #(fields.metadata or '')
      bytes = bytes + #(fields.output or '') + AS_LONG_AS_A_REPORT
      for _, attempt in ipairs(fields.attempts or {}) do bytes = bytes + #(attempt.check or '') end
      bytes = bytes + #(fields.check or '')
      for _, ask in ipairs(fields.asks or {}) do bytes = bytes + #ask end
    end
    if bytes > PAGE_BYTES then return {reports = reports, looked_at = i} end
  end
  return {reports = reports, looked_at = #ids}
end

local function duration(milliseconds)
  local seconds = math.floor(milliseconds / 1000)
  if seconds < 60 then return seconds .. 's' end
  return math.floor(seconds / 60) .. 'm ' .. seconds % 60 .. 's'
end

local function cut_for_steer(text)
  -- Each round takes a byte for every character that is missing. Those that only continue one are still missing.
  local last, missing = 0, STEER_CHARACTERS + 1
  while missing > 0 do
    if last + missing > #text then return text end
    local taken = string.sub(text, last + 1, last + missing)
    last, missing = last + missing, select(2, string.gsub(taken, '[\128-\191]', ''))
  end
  return string.sub(text, 1, last - 1) .. '\n[Cut at ' .. STEER_CHARACTERS .. ' characters. get_subagent returns more.]'
end

-- Only for a session whose subagents made calls, since its own usage then says little.
local function tree_cost(s)
  local total = delegated_usage(s)
  if not total.requests then return '' end
  add_usage(total, s)
  local cost = total.unpriced and 'unknown' or string.format('$%.4f', number(total.nanodollars) / 1e9)
  local tokens = number(total.input_tokens) + number(total.output_tokens)
  return string.format('\n\nWith its subagents: %.0f tokens, cost %s.', tokens, cost)
end

local function check_verdict(s)
  if s.finish_reason == 'check' then return ' Its check failed.' end
  return s.check and s.status == 'completed' and ' Its check passed.' or ''
end

local function end_of_failed_check(s)
  local MOST_BYTES = 1500
  local output = s.finish_reason == 'check' and s.check and cjson.decode(s.check).output or ''
  if output == '' then return '' end
  return '\n\nIts output ended:\n' .. string.gsub(string.sub(output, -MOST_BYTES), '^[\128-\191]+', '')
end

-- So that no line that a model or its code wrote reads as the start of another steer.
local function quote_headlines(body)
  if not string.find(body, 'Sub-agent "', 1, true) then return body end
  return string.sub(string.gsub('\n' .. body, '\n([ \t]*Sub%-agent ")', '\n> %1'), 2)
end

local function steer_text(s)
  local body = s.text or '(no answer)'
  if s.error then body = s.error .. end_of_failed_check(s) .. (s.text and '\n\nIts last words:\n' .. s.text or '') end
  local took = duration(now - (s.started or now))
  local headline = 'Sub-agent "' .. s.label .. '" ' .. s.status .. ' (' .. took .. ').' .. check_verdict(s)
  body = cut_for_steer(body)
  -- Until one wins, the changes are the attempts' own.
  if s.files and (s.winner or not s.attempt_models) then
    body = body .. '\n\n' .. (s.changes and 'In its own checkout: ' .. s.changes .. '. apply_changes merges them.' or
      'It changed no files.')
  end
  return headline .. '\n\n' .. quote_headlines(body) .. tree_cost(s) .. '\n\nSession ID: ' .. s.id
end

-- A stored steer is JSON. After that come the name and the value of each long field of its report, with the byte 255,
-- which no text holds, before each. A task that is long, or a fork's, is not copied, but added when it is read.
local TASK_FOLLOWS = '\255first_message\255'

local function stored_steer(s, id, text)
  local fields = full_report(s)
  local parts = {''}
  for _, name in ipairs({'text', 'output', 'patch'}) do
    if #(fields[name] or '') > LONG_TEXT_BYTES then
      parts[#parts + 1], parts[#parts + 2] = '\255' .. name .. '\255', fields[name]
      fields[name] = nil
    end
  end
  if s.past or #parts > 1 or #fields.first_message > LONG_TEXT_BYTES then
    parts[#parts + 1], fields.first_message = TASK_FOLLOWS, nil
  end
  parts[1] = cjson.encode({id = id, text = text, report = fields})
  return table.concat(parts)
end

-- Format 2 left out a fork's task, and the patch that it shared with others.
local function forks_steer(s, stored)
  local steer = cjson.decode(stored)
  steer.report.first_message = message_at(s, 0)
  if steer.report.stored_patch ~= nil then steer.report.patch = whole_patch(s, steer.report.stored_patch) end
  return cjson.encode(steer)
end

-- Whether a steer can be read now. A page ends before one that is archived; if it is the first, its tree comes back.
local function is_at_hand(id, is_first)
  local sender = string.match(id, '^(.*)%-')
  if call('HEXISTS', key.session(sender), 'archived') == 0 then return true end
  if is_first then visible(sender) end
end

-- An unacknowledged steer. The report in one that format 1 stored lacks the descendants' usage.
local function read_steer(id)
  local sender = string.match(id, '^(.*)%-')
  local stored = call('HGET', key.outbox(sender), id)
  if string.sub(stored, -#TASK_FOLLOWS) == TASK_FOLLOWS then return stored .. message_at(glance(sender, 'past'), 0) end
  if call('HEXISTS', key.session(sender), 'past') == 1 then return forks_steer(session(sender), stored) end
  if call('EXISTS', key.children(sender)) == 0 or string.find(stored, '"delegated":', 1, true) then return stored end
  local steer = cjson.decode(stored)
  steer.report.delegated = cjson.encode(delegated_usage(session(sender)))
  return cjson.encode(steer)
end
