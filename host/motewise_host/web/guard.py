"""Who may see the page, and act through it.

A request needs the token, unless the server listens on loopback and the request names it so. Any
other name there is a proxy's, or that of a site which has pointed its own name at 127.0.0.1.
Whatever has an `Origin` must come from the page itself, which no other page may frame.
"""

import hmac
import re
import secrets
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from motewise_host.web.address import is_loopback
from motewise_sim.errors import InputError

STATIC = Path(__file__).with_name("static")
COOKIE_LIFE_S = 400 * 86400  # the most that browsers allow; each visit renews it
_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # none looks like another
_PUBLIC = ("/static/page.css", "/static/icon.svg")  # for the form that asks for the token
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cache-Control": "private, no-cache",
}


def token_in(path: Path) -> str:
    """A new one has 99 bits, and can be typed on a phone."""
    path.touch(0o600)
    if path.stat().st_mode & 0o077:
        path.chmod(0o600)
    if not (token := path.read_text("utf-8-sig", "replace").strip()):
        token = "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(5))
        path.write_text(f"{token}\n")
    if not re.fullmatch(r"[\w.~-]{16,200}", token, re.ASCII):
        raise InputError(
            f"{path}: a token is 16 to 200 letters, digits and dashes; delete it to get a new one"
        )
    return token


def guard(token: str, host: str, port: int) -> Middleware:
    """For a server that listens on that host and port."""
    cookie = f"motewise-{port}"  # a browser does not keep cookies apart by port

    def is_right(given: str) -> bool:
        return given.isascii() and hmac.compare_digest(given.strip(), token)

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if _is_from_another_site(request):
            raise web.HTTPForbidden(text="Other sites' pages may not use this one.")
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        offered = request.query.get("token", ""), request.cookies.get(cookie, ""), bearer
        has_token = any(map(is_right, offered))
        if not (has_token or request.path in _PUBLIC or is_loopback(host) and _is_local(request)):
            return _refusal(request)
        if request.path != "/" or not has_token:
            return await handler(request)
        if "token" in request.query:  # out of the address bar
            response: web.StreamResponse = web.Response(status=303, headers={"Location": "./"})
        else:
            response = await handler(request)
        response.set_cookie(cookie, token, max_age=COOKIE_LIFE_S, httponly=True, samesite="Lax")
        return response

    return check


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _is_from_another_site(request: web.Request) -> bool:
    origin = request.headers.get("Origin")
    return origin not in (None, f"http://{request.host}", f"https://{request.host}")


def _is_local(request: web.Request) -> bool:
    is_proxied = any(name in request.headers for name in ("Forwarded", "X-Forwarded-For"))
    return is_loopback(re.sub(r":\d+$", "", request.host)) and not is_proxied


def _refusal(request: web.Request) -> web.Response:
    response = web.Response(status=401, headers={"WWW-Authenticate": "Bearer"})
    if request.path == "/":
        form = (STATIC / "token.html").read_text("utf-8")
        response.content_type = "text/html"
        response.text = form.replace(" hidden>", ">") if "token" in request.query else form
    else:
        response.text = "This needs the page's token."
    return response
