"""Real local models on `llama-server` and Ollama: bare, and behind Terret with nothing but `doctor`'s policy."""
