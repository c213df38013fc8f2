"""The HTTP server. It owns the sockets and timers, and drives the engine."""
