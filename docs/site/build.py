"""Build the site in _docs/ from the manual, the notebooks' stored output and the package's docstrings."""

import html
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import yaml
from links import broken_links
from math_core import LatexError, LatexToMathML
from nbconvert import MarkdownExporter

ROOT = Path(__file__).resolve().parents[2]
WORK, SITE = ROOT / "_proc", ROOT / "_docs"
PAGES = WORK / "pages"
SPELLINGS = {"lsda": "LSDA", "owl": "OWL", "rcnn": "R-CNN"}
NOTEBOOK_LINK = re.compile(r"(\]\([^):]+)\.ipynb(?=[)#])")
FORMULA = re.compile(r'(?<=class="arithmatex">)\\([(\[])(.*?)\\[)\]](?=</(?:span|div)>)', re.DOTALL)


def gather() -> None:
    """Copy the sources as they lie in the repository, so that the same relative links work in both."""
    shutil.rmtree(PAGES, ignore_errors=True)
    for folder in ("docs", "nbs"):
        shutil.copytree(ROOT / folder, PAGES / folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    for name in ("README.md", "CHANGELOG.md", "LICENSE", "data_manifest.yaml"):
        shutil.copy(ROOT / name, PAGES)


def convert_notebooks() -> None:
    """Replace each notebook by a Markdown page with its code and stored output, and point links at that."""
    exporter = MarkdownExporter()
    for path in list(PAGES.rglob("*.ipynb")):
        notebook = nbformat.read(path, as_version=4)
        notebook.metadata.language_info = {"name": "python"}
        text, resources = exporter.from_notebook_node(notebook, {"unique_key": path.stem})
        path.with_suffix(".md").write_text(text, encoding="utf-8")
        for name, picture in resources["outputs"].items():
            path.with_name(name).write_bytes(picture)
        path.unlink()
    for path in PAGES.rglob("*.md"):
        path.write_text(NOTEBOOK_LINK.sub(r"\1.md", path.read_text(encoding="utf-8")), encoding="utf-8")


def manual() -> list[str]:
    """The manual's pages in the order of the README's table, then any that it lacks."""
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    pages = sorted(f"docs/{path.name}" for path in PAGES.glob("docs/*.md"))
    return sorted(pages, key=lambda page: (page not in readme, readme.rfind(page)))


def chapters(folder: Path) -> list[str | dict]:
    """A folder's chapters and sub-folders, by number; `6_fast_rcnn` is headed "Fast R-CNN"."""
    entries: list[str | dict] = []
    for path in sorted(folder.iterdir(), key=lambda path: (path.stem != "index", path.name)):
        if path.suffix == ".md":
            entries.append(path.relative_to(PAGES).as_posix())
        elif path.is_dir() and (inside := chapters(path)):
            title = " ".join(SPELLINGS.get(word, word) for word in path.name.lstrip("0123456789_").split("_"))
            entries.append({title[0].upper() + title[1:]: inside})
    return entries


def public_names() -> list[str]:
    """What `simkt` itself offers. It imports them lazily, so the API reference would not find them."""
    return re.findall(r"import (\w+) as \1", (ROOT / "simkt/__init__.py").read_text(encoding="utf-8"))


def typeset(page: Path) -> None:
    """Turn a page's LaTeX into MathML, which browsers show without a script."""

    def mathml(formula: re.Match[str]) -> str:
        latex = html.unescape(formula[2])
        return LatexToMathML().convert_with_local_state(latex, displaystyle=formula[1] == "[")

    try:
        page.write_text(FORMULA.sub(mathml, page.read_text(encoding="utf-8")), encoding="utf-8")
    except LatexError as error:
        sys.exit(f"{page.relative_to(WORK / 'site')}: {error}")


def main() -> None:
    gather()
    convert_notebooks()
    config = yaml.safe_load(Path(__file__).with_name("zensical.yml").read_text(encoding="utf-8"))
    config["nav"] = [{"Manual": ["README.md", *manual(), "CHANGELOG.md"]}, {"Book": chapters(PAGES / "nbs")}]
    config["plugins"]["api-autonav"]["module_options"] = {"^simkt$": {"members": public_names()}}
    (WORK / "zensical.yml").write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
    build = [sys.executable, "-m", "zensical", "build", "--clean", "--config-file", "zensical.yml"]
    if subprocess.run(build, cwd=WORK).returncode:
        sys.exit("the site was not built; mend the page or notebook of that name, not its copy in _proc/")
    for page in (WORK / "site").rglob("*.html"):
        typeset(page)
    if broken := broken_links(WORK / "site"):
        sys.exit("\n".join(["broken links:", *broken]))
    shutil.rmtree(SITE, ignore_errors=True)
    (WORK / "site").rename(SITE)
    print(f"To read it: python3 -m http.server --bind 127.0.0.1 --directory {SITE.name}")


if __name__ == "__main__":
    main()
