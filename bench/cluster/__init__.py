"""Two replicas behind the shipped nginx configuration, on a PostgreSQL server, all on loopback."""
