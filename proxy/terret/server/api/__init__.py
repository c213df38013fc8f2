"""Terret's own API, under /terret/api."""

from aiohttp import web

from terret.server.api.feedback import post_feedback


def add_api(app: web.Application) -> None:
    app.router.add_post("/terret/api/feedback", post_feedback)
