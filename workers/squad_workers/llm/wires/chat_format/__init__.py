"""OpenAI's chat format, in which transcripts are stored and every wire replies."""
