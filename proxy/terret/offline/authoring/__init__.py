"""Tools for those who write policies and skills: check, test, explain and init."""
