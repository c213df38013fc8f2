"""`terret doctor`: *probes* find out what a server and model really do, and the *prescription* is a policy for them."""
