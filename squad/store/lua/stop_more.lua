-- Go on with the sessions that `stop` had no time for.
even_when_full()
stop_more()
return reply()
