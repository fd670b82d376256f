"""Every command: the core's, one for each statistic and method, and those that plugins add."""

import functools

from coalfit.protocols import Command
from coalfit.registry import Registry
from coalfit.workflows import (
    convert,
    infer,
    inspection,
    models,
    pipeline,
    plugins,
    scaffold,
    simulate,
    stat,
    table,
    validation,
)
from coalfit.workflows.plugins import summary_line

GROUPS = {
    "model": "Check or draw a model.",
    "stat": "Compute a summary statistic of data.",
    "infer": "Choose between histories, or fit one, by some method.",
}


def all_commands(registry: Registry) -> list[Command]:
    """In the order in which help lists them."""
    commands = [
        Command("plugins", "List the installed plugins.", plugins.plugins),
        Command(
            "plugins new",
            "Write a small working plugin package, with tests.",
            scaffold.new_plugin,
            scaffold.OPTIONS,
            "NAME",
        ),
        Command(
            "model check",
            "Check a model, and show the prior that it makes.",
            models.check_model,
            models.CHECK_OPTIONS,
            "MODEL",
        ),
        Command(
            "model draw",
            "Draw a model as SVG, PNG or PDF.",
            models.draw_model,
            models.DRAW_OPTIONS,
            "MODEL",
        ),
        Command(
            "inspect",
            "Describe data before any fitting, and say which methods they can support.",
            inspection.inspect,
            inspection.OPTIONS,
            "DATA...",
        ),
        Command(
            "simulate",
            "Simulate one data set, as a VCF or a tree sequence.",
            simulate.simulate_to_file,
            simulate.OPTIONS,
            "MODEL",
        ),
        Command("table", "Build a reference table for ABC.", table.table, table.OPTIONS, "MODEL"),
        Command(
            "convert",
            "Write data as .trees, or as ARGweaver's .smc or .sites.",
            convert.convert,
            convert.OPTIONS,
            "DATA...",
        ),
        Command(
            "validate",
            "Simulate a known history, run methods on it, and score them against the truth.",
            validation.validate,
            validation.OPTIONS,
            "MODEL",
        ),
        Command(
            "run",
            "Run a pipeline's steps that are not up to date, and compare their results.",
            pipeline.run_pipeline,
            pipeline.OPTIONS,
            "FILE",
        ),
    ]
    for group, kind, twin, shared in (
        ("stat", "statistic", stat.stat, stat.OPTIONS),
        ("infer", "method", infer.infer, infer.OPTIONS),
    ):
        for name, cls in registry.plugins[kind].items():
            function = functools.partial(twin, name)
            commands.append(
                Command(f"{group} {name}", summary_line(cls), function, (cls, *shared), "DATA...")
            )
    for command in list(registry.plugins["command"].values()):
        names = {own.name for own in commands}
        groups = {name.partition(" ")[0] for name in names}
        if command.name in names | groups or command.name.partition(" ")[0] in names:
            registry.reject("command", command.name, "its name clashes with another command's.")
        else:
            commands.append(command)
    return commands
