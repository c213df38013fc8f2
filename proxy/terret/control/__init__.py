"""Which actions are allowed on a draft, and the controllers that choose among them."""
