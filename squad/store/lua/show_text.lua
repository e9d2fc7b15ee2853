-- Add the latest text of many replies to their logs. That of a turn which has changed hands is dropped.
for _, piece in ipairs(args.pieces) do
  local s = owned(piece.lease)
  if s then emit(s, {piece.event}) end
end
return reply()
