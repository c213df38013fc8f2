"""From rewarded episodes to a controller, and a verdict on it. `pipeline` runs these steps in order.

A *choice* is between what the rules do and a *departure* from them: another action that the mask allows.
`rollouts` reads the logged choices, and `experience` tabulates them. `baseline` and `credit` turn rewards into
advantages. From those and from `whole_policies`, `critic` estimates what a departure gains in each state. `awr` fits
the network, as `recipes` directs.
`verdict` judges it on held-out tasks with the estimates of `off_policy`, and `explain` puts it in words.
"""
