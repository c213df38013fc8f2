"""Providers with an API of their own, reached through LiteLLM.

Each dialect's `provider.py` puts its requests in chat form and encodes the replies, so the engine sees an ordinary
server. Only the `litellm_*` modules need the `providers` extra.
"""
