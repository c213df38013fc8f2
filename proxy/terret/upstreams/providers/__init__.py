"""Providers with an API of their own, reached through LiteLLM.

A request of any dialect is put in chat form, and the reply is told in the client's dialect, so the engine sees an
ordinary server. Only `calling` and `tap` need the `providers` extra.
"""
