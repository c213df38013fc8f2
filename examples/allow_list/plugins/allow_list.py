"""Asks a service of your own whether a value, such as a recipient, is on its allow-list."""

import os

import aiohttp

from terret import function

URL = os.environ.get("ALLOW_LIST_URL", "")
TOKEN = os.environ.get("ALLOW_LIST_TOKEN", "")


@function
async def allowed(value: str) -> bool:
    """Raises unless the service plainly says yes or no, and a `deny` guard then stops the call."""
    headers = {"authorization": f"Bearer {TOKEN}"} if TOKEN else {}
    # A model wrote the value, so it goes in the body, where it cannot change the address that is asked.
    async with (
        aiohttp.ClientSession(headers=headers) as http,
        http.post(URL, json={"value": value}, allow_redirects=False) as response,
    ):
        answer = (await response.json())["allowed"] if response.status == 200 else None
    if not isinstance(answer, bool):
        raise ValueError("The service gave neither true nor false.")
    return answer
