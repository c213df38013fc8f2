"""Contract, skills, realization, guards and regulation: pure functions of a context and a draft."""
