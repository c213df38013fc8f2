"""The folder in which a *writer*, a coding agent or a person, drafts a harness.

`layout` makes it, from the `pages` of episodes, the `reference` and a `rule_book`. `draft` reads what the writer left
and puts it before the judge, which `checking` also does for the writer. `rounds` runs an agent in one after another.
"""
