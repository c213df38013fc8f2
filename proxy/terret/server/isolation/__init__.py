"""Keeping apart the clients that share one account at a model server.

The server keeps files, responses, conversations and the like for the account, and cannot tell Terret's clients apart.
So each id that it gives out is *granted* to the client that got it, and a request may name no other, in its path or in
its body. Ids pass unchanged.
"""

from terret.server.isolation.enforcement import Isolation

__all__ = ["Isolation"]
