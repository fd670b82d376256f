"""The version of each format that coalfit stores."""

from pathlib import Path

from coalfit.errors import CoalfitError

VERSIONS = {"summary": 1, "table": 1, "result": 1, "job": 1, "pipeline": 1, "trees": 1, "chains": 1}


def format_tag(kind: str) -> str:
    """What a new file of this kind holds under `format`."""
    return f"coalfit-{kind}/{VERSIONS[kind]}"


def check_version(tag: object, kind: str, path: str | Path) -> None:
    """Refuse a file of another kind, or one from a later coalfit."""
    if not str(tag).startswith(f"coalfit-{kind}/"):
        raise CoalfitError(f"{path} is not a coalfit {kind}.")
    if tag != format_tag(kind):
        raise CoalfitError(
            f"{path} has the format {tag}, and this coalfit reads {format_tag(kind)}. "
            "Upgrade coalfit."
        )
