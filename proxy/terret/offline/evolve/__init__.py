"""From failed episodes to a tested policy.

A *case* is an episode made ready for mining, and a *site* is one call or answer in it, with what came before.
Miners, a model or an expert propose *edits*. `judge` replays each one and makes it a *proposal*, with a verdict and
its evidence. A *run* is the record of all that, and `folder` writes it out as ordinary policy and skill files.
"""
