"""From failed episodes to a tested policy. `pipeline` runs these steps in order.

`error_clusters` groups the errors that recur. The `miners`, a model (`proposer`) or an expert write *edits*, in which
`privacy` allows no customer's value. `backtest` replays each edit, and `judge` makes it a *proposal*, with a verdict
and its evidence. `out_folder` writes the proposals as ordinary policy and skill files, and `apply` makes them live.
"""
