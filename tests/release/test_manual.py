"""The manual's links lead somewhere, and the output that it shows is what the demo prints."""

import re
import shlex
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    parsed = tokens(page)
    titles = [parsed[at + 1].content for at, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    targets = [child.attrs.get("href") or child.attrs.get("src") for child in inline]
    return [target for target in targets if target and "://" not in target]


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def transcripts(page):
    """Each command of the page's console blocks, with the output that is shown for it."""
    blocks = "".join(token.content for token in tokens(page) if token.info == "console").replace("\\\n", "")
    return re.findall(r"^\$ kube-node-inspector (.*)\n((?:(?!\$ ).*\n)*)", blocks, re.M)


def test_links_and_anchors_resolve():
    assert [(page.name, link) for page in PAGES for link in links(page) if not resolves(page, link)] == []


def test_the_readme_links_to_every_page():
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= set(links(ROOT / "README.md"))


def test_the_pages_that_the_source_cites_exist():
    sources = [*ROOT.glob("inspector/**/*.py"), *ROOT.glob("assets/*/*.*"), *ROOT.glob("tests/**/*.py")]
    text = "\n".join(source.read_text(encoding="utf-8") for source in sources)
    cited = set(re.findall(r"(?<![\w/-])docs/[\w-]+\.md", text))
    assert cited
    assert [page for page in cited if not (ROOT / page).exists()] == []


@pytest.mark.parametrize("name", ["README", "stuck-volume", "pending-pod", "rolling-a-pool", "post-mortem"])
@pytest.mark.slow
def test_the_output_shown_is_the_demos(name, cli, tmp_path):
    page = next(page for page in PAGES if page.stem == name)
    shown = transcripts(page)
    assert shown
    if any("incident.yaml" in command for command, _ in shown):
        assert cli("snapshot", "incident.yaml", "--demo", cwd=tmp_path).returncode == 0
    for command, output in shown:
        printed = " ".join(cli(*shlex.split(command), cwd=tmp_path).stdout.split())
        pieces = [" ".join(piece.split()) for piece in re.split(r"[…\n]", output)]
        assert [piece for piece in pieces if piece not in printed] == [], command
