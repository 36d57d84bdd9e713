"""A report's files, among which a user may keep their own.

Each report lists the digests of its files, and the next one replaces or deletes only those.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from simlab.base.outputs import refuse_foreign, write_atomically

PAGE = "report.html"
_LIST = "tables/.written.json"
_IN_EVERY_REPORT = (PAGE, "figures/risk.pdf", "figures/risk.png", "tables/cells.csv")
# A report that has no such list is known by its page, which links all its files but these.
_SIGNATURE = re.compile(r"""img-src data: file: 'self'.*<section id="provenance">""", re.DOTALL)
_UNLINKED = re.compile(r"tables/(cells|bounds|risks|verdicts|pending|checks)\.(csv|tex)")
_OUR_TABLE = re.compile(rb"cell,|check,outcome,|% Checks\. Needs booktabs")


def require_replaceable(folder: Path, names: Iterable[str] = _IN_EVERY_REPORT) -> None:
    """Raise `BadInput` if a report with these files would replace one that no report wrote."""
    refuse_foreign((folder / name for name in names), _is_ours(folder))


def replace_report(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write the files, and remove those of the last report that would now mislead."""
    new = {name: [_digest(content)] for name, content in files.items()}
    paths = [folder / PAGE, *folder.glob("figures/*"), *folder.glob("tables/*")]
    old = {
        path.relative_to(folder).as_posix(): [_digest(path.read_bytes())]
        for path in filter(_is_ours(folder), filter(Path.is_file, paths))
    }
    # Until the end both versions are listed, so that an interrupted report can be replaced too.
    both = {name: old.get(name, []) + new.get(name, []) for name in old | new}
    for name, content in {_LIST: json.dumps(both).encode(), **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, content)
    for name in old.keys() - new.keys():
        (folder / name).unlink(missing_ok=True)
    write_atomically(folder / _LIST, json.dumps(new, indent=0).encode())


def _is_ours(folder: Path) -> Callable[[Path], bool]:
    try:
        listed = dict(json.loads((folder / _LIST).read_bytes()))
    except (OSError, ValueError, TypeError):
        listed = {}
    page = folder / PAGE
    text = page.read_text("utf-8", "replace") if not listed and page.is_file() else ""
    linked = {PAGE, *re.findall(r'href="([^"]+)"', text)} if _SIGNATURE.search(text) else set()

    def is_ours(path: Path) -> bool:
        name = path.relative_to(folder).as_posix()
        if name in listed:
            return _digest(path.read_bytes()) in listed[name]
        unlinked = linked and _UNLINKED.fullmatch(name) and _OUR_TABLE.match(path.read_bytes())
        return name in linked or bool(unlinked)

    return is_ours


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
