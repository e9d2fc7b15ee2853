call('ZREM', key.alive, args.worker)
call('HDEL', key.workers, args.worker)
call('HDEL', key.suspects, args.worker)
return reply()
