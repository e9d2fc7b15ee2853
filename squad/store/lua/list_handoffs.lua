return reply({}, call('HKEYS', key.handoffs(args.conversation)))
