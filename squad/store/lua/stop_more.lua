-- Go on with the sessions that an earlier script had no time to settle, or whose attempts it had yet to tell.
even_when_full()
stop_more()
return reply()
