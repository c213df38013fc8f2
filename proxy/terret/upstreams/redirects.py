"""A model server's redirect. A client that followed it would talk to the model with no guard between them."""

from urllib.parse import urlsplit

from terret.upstreams.answer import Answer, UnreachableError


def refuse_redirect(answer: Answer) -> None:
    if 300 <= answer.status < 400 and (location := answer.headers.get("location")):
        raise UnreachableError(
            f"The model server redirects to {_shown(location)}, where a client would be out of Terret's sight. "
            "Give the new address in --upstream or --config."
        )


def _shown(location: str) -> str:
    """Without credentials or a query."""
    try:
        url = urlsplit(location)
    except ValueError:
        return "another address"
    return url._replace(netloc=url.netloc.rpartition("@")[2], query="", fragment="").geturl()[:200]
