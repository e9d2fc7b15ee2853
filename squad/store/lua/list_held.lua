-- The sessions whose leases have not run out.
return reply({}, call('ZRANGEBYSCORE', key.leases, now, '+inf'))
