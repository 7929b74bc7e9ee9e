"""Check every link, picture and anchor of a built site, where Zensical checks only links between pages."""

from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Page(HTMLParser):
    """The anchors that a page has, and the addresses that it refers to."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.anchors: set[str] = set()
        self.links: set[str] = set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.anchors.update(value for name, value in attrs if value and name == "id")
        self.links.update(value for name, value in attrs if value and name in ("href", "src"))


def broken_links(site: Path) -> list[str]:
    """`page: link` for each that leads to no file or anchor of the site. Other hosts are not asked."""
    site, broken = site.resolve(), []
    pages = {path: Page(path) for path in sorted(site.rglob("*.html"))}
    for path, page in pages.items():
        for link in sorted(page.links):
            url = urlsplit(link)
            if url.scheme or url.netloc:
                continue
            start = site if url.path.startswith("/") else path.parent
            target = (start / unquote(url.path).lstrip("/")).resolve() if url.path else path
            target = target / "index.html" if target.is_dir() else target
            lost = url.fragment and target in pages and unquote(url.fragment) not in pages[target].anchors
            if lost or not (target.is_file() and target.is_relative_to(site)):
                broken.append(f"{path.relative_to(site)}: {link}")
    return broken
