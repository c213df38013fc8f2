"""Guards found by search.

`terms` reads every value that a guard could see at a site. `order`, `values` and `relations` make conditions of them,
without a look at outcomes. `search` finds those whose breach goes with an error or a failure, and `telling` makes each
an edit that says what to do.
"""
