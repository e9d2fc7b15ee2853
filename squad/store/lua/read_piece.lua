-- Returns nothing if the value was replaced or deleted meanwhile.
return reply({}, {call('HGET', key.pieces(args.upload), args.index) or nil})
