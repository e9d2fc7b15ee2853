-- Store one piece (ARGV[2]) of a value, ahead of the script that commits to it.
if args.lease and not owned(args.lease) then return refuse('fenced') end
-- A piece that comes again, late, must not make a kept upload look abandoned.
if call('HSETNX', key.pieces(args.upload), args.index, ARGV[2]) == 1 then
  call('ZADD', key.uploads, now + args.lifetime_ms, args.upload)
end
return reply()
