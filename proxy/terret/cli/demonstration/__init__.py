"""What `terret demo` runs: a small shop, one agent, a scripted model and the real proxy."""
