"""What Terret costs beside a bare relay and LiteLLM's proxy: CPU, delay, memory and start-up."""
