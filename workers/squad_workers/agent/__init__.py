"""The agent loop. It is handed a model, tools and a journal, and knows nothing of what is behind them."""
