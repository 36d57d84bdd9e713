"""The version of a row's source, which says whether its stored work may be used."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Version:
    """Work is stored under its version's text, so a new version sets the earlier work aside.

    Attributes
    ----------
    digest
        Of all that is known to decide the row's replicates.
    revision
        How often they came out differently all the same.
    suspended
        A unique word while they cannot be checked, and otherwise empty.

    Examples
    --------
    >>> Version.parse("3f++?a1")
    Version(digest='3f', revision=2, suspended='a1')
    >>> str(_)
    '3f++?a1'
    """

    digest: str
    revision: int = 0
    suspended: str = ""

    @classmethod
    def parse(cls, text: str) -> "Version":
        revised, _, suspended = text.partition("?")
        digest = revised.rstrip("+")
        return cls(digest, len(revised) - len(digest), suspended)

    def __str__(self) -> str:
        return self.digest + "+" * self.revision + (f"?{self.suspended}" if self.suspended else "")
