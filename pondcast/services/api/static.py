"""Serves the dashboard's files, with caching and preloading for slow connections."""

import hashlib
import re
from functools import cache
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

DASHBOARD_DIRECTORY = Path(__file__).resolve().parents[2] / "dashboard"
_IMPORT_PATTERN = re.compile(r'\bfrom "(\.[^"]+)";')


def add_dashboard(app: FastAPI) -> None:
    # The unversioned path is for pages that outlive a version, such as the acknowledgement page.
    for prefix in (f"/{_get_versioned_prefix()}", "/static"):
        app.mount(prefix, StaticFiles(directory=DASHBOARD_DIRECTORY))

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def get_index() -> HTMLResponse:
        return HTMLResponse(_render_index())


def get_cache_control(path: str, status: int) -> str:
    if status in (200, 304) and path.startswith(f"/{_get_versioned_prefix()}/"):
        return "max-age=31536000, immutable"
    return "no-cache" if path == "/" or path.startswith("/static/") else "no-store"


@cache
def _get_versioned_prefix() -> str:
    """Returns a URL prefix with a content hash, so that a browser never needs to revalidate a file."""
    digest = hashlib.blake2b(digest_size=5)
    for path in sorted(DASHBOARD_DIRECTORY.rglob("*.*")):
        digest.update(path.read_bytes())
    return f"static/{digest.hexdigest()}"


@cache
def _render_index() -> str:
    """Preloads the first page's modules, which a browser would otherwise discover one round trip at a time."""
    modules = [DASHBOARD_DIRECTORY / "main.js"]
    for module in modules:
        names = _IMPORT_PATTERN.findall(module.read_text("utf-8"))
        imported = ((module.parent / name).resolve() for name in names)
        modules += [path for path in imported if path not in modules]
    links = "".join(
        f'<link rel="modulepreload" href="static/{path.relative_to(DASHBOARD_DIRECTORY).as_posix()}" />'
        for path in modules[1:]
    )
    page = (DASHBOARD_DIRECTORY / "index.html").read_text("utf-8").replace("</head>", f"{links}</head>")
    return page.replace('"static/', f'"{_get_versioned_prefix()}/')
