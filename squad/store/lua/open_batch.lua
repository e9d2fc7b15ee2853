-- Begin or resume a batch. A keyed one stays in the conversation where its key was first used.
local first, terms = first_call(args.retry), args.conversation
if first then terms.id = first.conversation end
if is_being_deleted(terms.id) then return refuse('deleting', terms.id) end
open_conversation(terms)
touch(terms.id)
remember_call(args.retry, {conversation = terms.id})
if args.limits then limit_budget(terms.id, args.scope, args.limits) end
return reply({conversation = terms.id})
