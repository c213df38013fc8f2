"""Work on stored episodes, away from the request path."""
