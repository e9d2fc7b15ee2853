local s = visible(args.session, args.conversation)
if not s then return refuse('session', args.session) end
if not s.files then return refuse('not_isolated', s.id) end
if s.attempt_models and not s.winner then return refuse('no_winner', s.id) end
return reply({
  conversation = s.conversation, label = s.label, settled = is_settled(s), files = s.files, tree = s.tree,
  patch_chain = s.patch_chain,
  lacks_patch = s.past and s.tree and not (s.patch_chain or s.past_patch) and call('EXISTS', key.patch(s.id)) == 0,
  applied = args.destination and call('HGET', key.applied(s.id), args.destination) or '',
}, all_layers(s))
