"""From rewarded episodes to a controller, and a verdict on it.

The masks leave at most two actions, so a *choice* is between what the rules do and one *departure* from them.
`experience` tabulates the logged choices. `baseline` and `targets` take out of each reward what was to be expected
anyway. `effects` is the critic: it estimates what a departure gains in each state. `awr` fits the network to those
advantages, as `recipes` directs. `verdict` judges the result on held-out tasks, `habits` describes it, and `training`
runs it all.
"""
