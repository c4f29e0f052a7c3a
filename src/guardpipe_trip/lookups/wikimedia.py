"""Free photos of a place, with their credit, from its Wikipedia article."""

from __future__ import annotations

import re
from typing import Any

from markupsafe import Markup
from pydantic import BaseModel

from guardpipe_trip.lookups.service import Service, ServiceError
from guardpipe_trip.schema import Photo

_LANGUAGE_PREFIX = re.compile(r"([a-z]{2,3}(?:-[a-z]+)*):(.+)")
_MAX_FILES = 10  # The API's own help asks for few files per request for credits.
_MAX_AUTHOR = 200


class _File(BaseModel):
    thumburl: str = ""
    descriptionurl: str = ""
    extmetadata: dict[str, dict[str, Any]] | list[None] = []  # PHP writes an empty map as a list.

    def text(self, field: str) -> str:
        """A metadata field, which is HTML, as plain text."""
        fields = self.extmetadata if isinstance(self.extmetadata, dict) else {}
        return Markup(fields.get(field, {}).get("value", "")).striptags()


class _Page(BaseModel):
    title: str
    pageimage: str = ""
    images: list[_Page] = []
    imageinfo: list[_File] = []


class _Query(BaseModel):
    pages: list[_Page] = []


class _Reply(BaseModel):
    query: _Query = _Query()
    error: dict[str, Any] = {}


class Wikimedia:
    """A MediaWiki API, such as `https://{lang}.wikipedia.org/w/api.php`.

    `{lang}` stands for an article's language. Without it, every title goes to the one server.
    """

    def __init__(self, url: str, *, contact: str = "") -> None:
        self._url, self._contact = url, contact
        self._services: dict[str, Service] = {}
        self._service("en")  # A bad address is an error now, not a silent lack of photos later.

    def photos(self, article: str) -> list[Photo]:
        """Return the article's page image, then its other photographs.

        A file is left out unless it is free and can be credited. Raises `ServiceError`.
        """
        language, title = "en", article
        if "{lang}" in self._url and (prefixed := _LANGUAGE_PREFIX.fullmatch(article)):
            language, title = prefixed.groups()
        if "|" in title:  # No title holds one, and the API would read it as two titles.
            return []
        service = self._service(language)
        articles = _ask(service, title, prop="pageimages|images", piprop="name", imlimit=50)
        names = [name for page in articles for name in _file_names(page)][:_MAX_FILES]
        if not names:
            return []
        pages = _ask(
            service,
            "|".join(f"File:{name}" for name in names),
            prop="imageinfo",
            iiprop="url|extmetadata",
            iiurlwidth=500,
            iiextmetadatafilter="Artist|Attribution|AttributionRequired|LicenseShortName|NonFree",
        )
        files = {_bare(page.title): file for page in pages for file in page.imageinfo}
        return [photo for name in names if name in files and (photo := _credited(files[name]))]

    def _service(self, language: str) -> Service:
        url = self._url.replace("{lang}", language)
        if url not in self._services:
            self._services[url] = Service(url, contact=self._contact)
        return self._services[url]


def _ask(service: Service, titles: str, **params: object) -> list[_Page]:
    query = {"action": "query", "format": "json", "formatversion": 2, "redirects": 1}
    reply = service.get_as(_Reply, "", {**query, "titles": titles, **params})
    if reply.error:  # The API reports its errors with status 200.
        if reply.error.get("code") == "ratelimited":
            service.back_off()
        raise ServiceError(f"{service.url} answered {str(reply.error.get('code'))[:80]!r}.", 200)
    return reply.query.pages


def _file_names(article: _Page) -> list[str]:
    # An article's other files include icons, flags and maps, which are seldom JPEGs.
    others = [_bare(file.title) for file in article.images]
    photographs = [name for name in others if name.lower().endswith((".jpg", ".jpeg"))]
    names = [article.pageimage.replace("_", " "), *photographs]
    return [name for name in dict.fromkeys(names) if name]


def _bare(title: str) -> str:
    """Drop "File:", which each wiki writes in its own language."""
    return title.partition(":")[2]


def _credited(file: _File) -> Photo | None:
    licence = file.text("LicenseShortName")
    author = file.text("Attribution") or file.text("Artist")
    if not licence or file.text("NonFree").lower() not in ("", "false"):
        return None
    if not author and file.text("AttributionRequired").lower() != "false":
        return None
    if not all(url.startswith("https://") for url in (file.thumburl, file.descriptionurl)):
        return None
    credit = f"{author[:_MAX_AUTHOR] or 'Unknown author'}, {licence}"
    return Photo(url=file.thumburl, credit=credit, page=file.descriptionurl)
