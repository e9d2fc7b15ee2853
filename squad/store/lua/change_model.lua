-- Go on with a fallback, and forget what was measured of the model that failed.
local s = owned(args.lease)
if not s then return refuse('fenced') end
if s.model ~= args.model then
  leave_line(s)
  set(s, {
    first_model = s.first_model or s.model, failed_models = (s.failed_models or '') .. ' ' .. s.model,
    model = args.model, model_since = transcript_length(s),
    compaction = args.compaction, measure = false, attempts = false,
  })
  emit(s, args.events)
end
return reply()
