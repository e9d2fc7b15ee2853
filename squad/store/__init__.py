"""The only code that knows Redis. Each state change is one idempotent Lua script that checks the old state."""
