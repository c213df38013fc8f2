"""Contract, skills, realization, guards and regulation: pure functions of a scene and a draft."""
