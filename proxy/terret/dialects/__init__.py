"""The wire formats. Each offers the same view of its JSON and applies the same edits; none is turned into another."""
