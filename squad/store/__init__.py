"""The only code that knows Redis. Each state change is one idempotent Lua script that checks the old state."""

from squad.store.redis_import import import_redis

import_redis()
