"""A simulated model for the environments. It sees only the request, and its error rates are parameters."""
