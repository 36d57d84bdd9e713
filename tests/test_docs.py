"""The manual's examples run as written, page by page, each page in an empty directory.

A `bash` or `python` block runs, and a block with `title="name"` is saved under that name.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import simlab
from simlab.cli import main, plan, report

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
PROGRAMS = {"simlab": main, "simlab-report": report, "simlab-plan": plan}


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [block for block in blocks if block[1] or block[0] in ("bash", "python")]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem
)
def test_examples_run(page, command, workdir, monkeypatch):
    monkeypatch.syspath_prepend(workdir)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("MPLBACKEND", "agg")
    namespace = {"__name__": "__main__"}
    for language, title, text in examples(page):
        if title:
            (workdir / title).parent.mkdir(exist_ok=True)
            (workdir / title).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(text, namespace)
        else:
            for line in text.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True) or [""]
                if program in PROGRAMS:  # In this process, to save a start-up each.
                    status, said = command(*arguments, program=PROGRAMS[program])
                    assert status == 0, f"{line}\n{said}"
                else:
                    subprocess.run(["bash", "-ec", line], check=True)


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([\w./-]+\.\w+|[\w./-]+/)(?:#[^)]*)?\)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_navigation_lists_every_page():
    listed = (ROOT / "docs/index.md").read_text(encoding="utf-8").splitlines()
    assert [page.name for page in PAGES if page.stem not in (*listed, "index")] == []


@pytest.mark.slow
def test_the_site_builds_strictly_and_loads_nothing_from_other_hosts(tmp_path):
    for package in ("sphinx", "myst_parser", "furo"):
        pytest.importorskip(package, reason="needs the extra `docs`")
    command = [sys.executable, "-m", "sphinx", "-q", "-W", ROOT / "docs", tmp_path]
    built = subprocess.run(command, capture_output=True, text=True, check=False)
    assert built.returncode == 0, built.stderr

    reference = (tmp_path / "api.html").read_text(encoding="utf-8")
    assert [name for name in simlab.__all__ if f'simlab.{name}"' not in reference] == []
    assert "write_report" in (tmp_path / "searchindex.js").read_text(encoding="utf-8")
    remote = re.compile(r"""(\bsrc=|<link[^>]*href=|url\(|@import )["']?(https?:)?//""")
    files = [*tmp_path.glob("*.html"), *tmp_path.rglob("*.css")]
    assert [file.name for file in files if remote.search(file.read_text(encoding="utf-8"))] == []
