"""The commands' work away from the request path. `trajectories` is how they read a stored episode."""
