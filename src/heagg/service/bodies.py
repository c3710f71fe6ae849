"""Reading a request's body within limits, for the server and for the pages."""

import asyncio

from starlette.requests import ClientDisconnect, Request

from heagg.errors import InputError, TooLargeError


async def read_body(request: Request, limit: int, seconds: float) -> bytes:
    too_large = TooLargeError(f"this request may have at most {limit:,} bytes")
    if declared_size(request) > limit:
        raise too_large
    parts, size = [], 0
    try:
        async with asyncio.timeout(seconds):
            async for part in request.stream():
                parts.append(part)
                if (size := size + len(part)) > limit:
                    raise too_large
    except TimeoutError, ClientDisconnect:
        raise InputError(f"the request did not arrive whole within {seconds} s") from None
    return b"".join(parts)


def declared_size(request: Request) -> int:
    return int(request.headers.get("content-length", 0))
