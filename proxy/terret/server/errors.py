"""Errors of Terret's own, in the shape of the API that was called."""

from aiohttp import web

from terret.core.jsontext import dumps
from terret.dialects.dialect import Dialect


class RefusedError(Exception):
    def __init__(self, status: int, code: str, message: str, **headers: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}

    def response(self, dialect: Dialect) -> web.Response:
        body = dumps(dialect.error_body(self.status, self.code, str(self)))
        return web.Response(status=self.status, body=body, content_type="application/json", headers=self.headers)


def internal_error() -> RefusedError:
    return RefusedError(500, "internal_error", "Terret failed on this request. See its log.")
