"""One page, for WSGI and for ASGI. Its body is the worker's pid."""

import os


def render():
    sum(n * n for n in range(30_000))
    return b"%d" % os.getpid()


def wsgi(environ, start_response):
    start_response("200 OK", [])
    return [render()]


async def asgi(scope, receive, send):
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": render()})
