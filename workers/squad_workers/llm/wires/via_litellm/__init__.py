"""The only code that imports LiteLLM."""
