"""The client, offered over a protocol."""
