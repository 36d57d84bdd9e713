"""The manual as a site: sphinx-build -W docs site

The pages are plain Markdown that also reads well in the repository, and index.md orders them.
With `-E -t reports` the build also runs every experiment, for minutes, and links its full report.
"""

import inspect
import re
import subprocess
import sys
from pathlib import Path

from pygments.lexers import TextLexer

import simlab

project = html_title = "simlab"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 4
default_role = "literal"
highlight_language = "text"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False
html_theme = "furo"
html_show_copyright = False
html_copy_source = False

EXPERIMENTS = Path(__file__).parents[1] / "experiments"
TITLED_BLOCK = re.compile(r'^```(\w+) title="(.+?)"$', re.MULTILINE)
OUTSIDE_PAGE = re.compile(r"\[([^\]]+)\]\((\.\./[\w./-]+\.md)\)")
OUTSIDE_FOLDER = re.compile(r"\[([^\]]+)\]\(\.\./[\w./-]+/\)")


def reference() -> str:
    """An entry for each public name, so that none can be forgotten."""
    entries = {"Functions": [], "Classes": [], "Modules": []}
    for name in simlab.__all__:
        value = getattr(simlab, name)
        if inspect.ismodule(value):
            entries["Modules"].append(
                f".. automodule:: simlab.{name}\n   :members:\n   :imported-members:"
            )
        elif inspect.isclass(value):
            entries["Classes"].append(f".. autoclass:: simlab.{name}\n   :members:")
        else:
            entries["Functions"].append(f".. autofunction:: simlab.{name}")
    return "".join(
        f"\n## {title}\n\n```{{eval-rst}}\n" + "\n\n".join(group) + "\n```\n"
        for title, group in entries.items()
    )


def adapt(app, page, source):
    """Caption the examples that are files. What lies outside docs/ is no page of the site."""
    text = TITLED_BLOCK.sub(r"```{code-block} \1\n:caption: \2\n", source[0])
    text = OUTSIDE_FOLDER.sub(r"\1", OUTSIDE_PAGE.sub(r"\1", text))
    source[0] = text + (reference() if page == "api" else "")


def link_reports(app, page, source):
    """In the table of experiments, each name leads to its report."""
    if page == "experiments":
        for name in (path.stem for path in EXPERIMENTS.glob("*.yaml")):
            link = f'<a href="reports/{name}/report.html">`{name}`</a>'
            source[0] = source[0].replace(f"`{name}`", link, 1)


def write_reports(app, error):
    if error is None:
        command = [sys.executable, EXPERIMENTS / "publish.py", "--reports", app.outdir / "reports"]
        subprocess.run(command, check=True)


def keep_bars(app, what, name, value, options, lines):
    """In a docstring, |x| is an absolute value and R* a name. Neither is markup."""
    for number, line in enumerate(lines):
        if not line.lstrip().startswith((">>>", "...", ":")):
            parts = line.split("`")
            parts[::2] = [re.sub(r"\||(?<=\b\w)\*(?!\w)", r"\\\g<0>", part) for part in parts[::2]]
            lines[number] = "`".join(parts)


def keep_colons(app, what, name, value, options, lines):
    """Napoleon would read what stands before an attribute's first colon as its type."""
    if lines and what in ("attribute", "property", "data"):
        lines[0] = f": {lines[0]}"


def setup(app):
    app.connect("autodoc-process-docstring", keep_colons, priority=400)
    app.add_lexer("csv", TextLexer)
    app.connect("autodoc-process-docstring", keep_bars)
    app.connect("source-read", adapt)
    if app.tags.has("reports"):
        app.connect("source-read", link_reports)
        app.connect("build-finished", write_reports)
