return reply({exists = call('EXISTS', key.conversation(args.conversation)) == 1})
