local id = args.conversation
return reply({exists = call('EXISTS', key.conversation(id)) == 1, deleting = is_being_deleted(id)})
