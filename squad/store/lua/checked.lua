-- Record what the check said about the answer, and let go of the turn: it completes, fails, or goes back to the model.
local s = owned(args.lease)
if not s then return refuse('fenced') end
local result = args.result

local function fail_turn()
  -- Messages that came while it ran are not what failed, so they get a turn of their own.
  if move_all(key.unread(s.id), key.later(s.id)) and s.notify then set(s, {next_turn = 'notify'}) end
  fail(s, 'check', args.error)
end

local function conclude()
  result.tries = number(s.checks) + 1
  local is_outdated = result.passed and call('EXISTS', key.unread(s.id)) == 1
  set(s, {
    unchecked = false, checks = result.tries, check = not is_outdated and cjson.encode(result),
    lost = false, suspicion = false,
  })
  emit(s, {{
    type = 'check', passed = result.passed, exit_status = result.exit_status, tries = result.tries, text = args.preview,
  }})
  if result.passed then return rest(s) end
  set(s, {check_failures = number(s.check_failures) + 1, steps = number(s.steps) + 1})
  if not result.could_start or s.check_failures >= args.most_failures then return fail_turn() end
  call('LPUSH', key.unread(s.id), cjson.encode({role = 'user', content = args.feedback}))
  enqueue(s)
end

-- A child that a message has woken meanwhile may be changing the files, so the check runs again after it.
if s.stop or number(s.live) > 0 then rest(s) else conclude() end
return reply({report = report(s)})
