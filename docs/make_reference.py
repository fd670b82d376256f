"""Writes reference.md from the commands' own option classes."""

from pathlib import Path

from coalfit.cli.commands import all_commands
from coalfit.flags import SHARED, DesignOptions
from coalfit.options import Flag, flag_name, help_text, is_switch, option_fields
from coalfit.registry import installed

PATH = Path(__file__).with_name("reference.md")
GROUPS = {
    DesignOptions: "design",
    **dict(
        zip(
            SHARED,
            [
                "data",
                "rates",
                "running",
                "output",
                "models",
                "parameters",
                "simulator",
                "statistics",
            ],
            strict=True,
        )
    ),
}


def usage(field) -> str:
    flag = field.metadata[Flag]
    names = ", ".join(filter(None, (flag.short, flag_name(field.name))))
    return names if is_switch(field) else f"{names} {flag.metavar}".replace("|", r"\|")


def flag_table(classes: list[type]) -> str:
    rows = [
        f"| `{usage(field)}` | {help_text(field)} |"
        for cls in classes
        for field in option_fields(cls).values()
    ]
    return "\n".join(["| Flag | Meaning |", "|---|---|", *rows]) if rows else ""


def reference() -> str:
    parts = [
        "# Reference",
        "`make docs` writes this page. In Python, `--locus-length` is `locus_length`.",
    ]
    for command in all_commands(installed()):
        shared = ", ".join(f"[{GROUPS[c]}](#{GROUPS[c]})" for c in command.options if c in GROUPS)
        parts += [
            f"## coalfit {command.name} {command.argument or ''}".strip(),
            command.help + (f" Shared flags: {shared}." if shared else ""),
            flag_table([cls for cls in command.options if cls not in GROUPS]),
        ]
    parts.append("## Shared flags")
    for cls, title in GROUPS.items():
        parts += [f"### {title.capitalize()}", flag_table([cls])]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PATH.write_text(reference(), encoding="utf-8")
