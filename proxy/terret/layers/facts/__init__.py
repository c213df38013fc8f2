"""What a conversation has shown so far, kept up to date entry by entry."""
