"""From rewarded episodes to a controller, and a verdict on it. `pipeline` runs these steps in order.

The masks leave at most two actions, so a *choice* is between what the rules do and one *departure* from them.
`rollouts` reads the logged choices, and `experience` tabulates them. `baseline` and `credit` turn rewards into
advantages, and `critic` estimates what a departure gains in each state. `awr` fits the network, as `recipes` directs.
`verdict` judges it on held-out tasks with the estimates of `off_policy`, and `explain` puts it in words.
"""
