"""A plugin that cannot be used is reported, and leaves the rest working."""

import sys
from importlib import metadata

import pytest

import coalfit
from coalfit.cli.commands import all_commands
from coalfit.registry import Registry, installed
from coalfit.workflows import inputs
from helpers import CONSTANT, write

HEAD = """
import attrs
from coalfit.data import Loci
from coalfit.hookspecs import hookimpl
from coalfit.options import option
from coalfit.protocols import Command

def plugin(name, **members):
    members = {"accepts": (Loci,), "bind": print, "compute": print, **members}
    return attrs.frozen(type("Mine", (), {"name": name, **members}))

@hookimpl
def coalfit_statistics():
    return [plugin("sound"), %s]
"""


@pytest.fixture
def with_package(tmp_path, monkeypatch):
    """Its module sorts before the built-in ones."""

    def make(code):
        write(tmp_path / "aaa_plugin.py", code)
        monkeypatch.syspath_prepend(tmp_path)
        point = metadata.EntryPoint("aaa", "aaa_plugin", "coalfit")
        registry = Registry([point, *metadata.entry_points(group="coalfit")])
        all_commands(registry)
        sys.modules.pop("aaa_plugin", None)
        for kind, plugins in installed().plugins.items():
            assert plugins.items() <= registry.plugins[kind].items()
        return registry

    return make


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("import no_such_module", "No module named 'no_such_module'"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("", "offers nothing"),
        (HEAD % "" + "COALFIT_API = 2", "written for version 2 of the plugin API"),
        (HEAD % "1 / 0", "ZeroDivisionError"),
        (HEAD % "" + "@hookimpl\ndef coalfit_method(): pass", "unknown hook 'coalfit_method'"),
    ],
)
def test_a_broken_package_is_left_out_whole(with_package, code, problem):
    registry = with_package(code)
    (reported,) = registry.problems
    assert "aaa_plugin" in reported
    assert problem in reported
    assert "sound" not in registry.plugins["statistic"]


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        (HEAD % "plugin('fdss')", 'coalfit 0.1.0 already has a statistic named "fdss"'),
        (HEAD % "plugin('sound')", 'already has a statistic named "sound"'),
        (HEAD % "plugin('Two Words')", "lower-case letters"),
        (HEAD % "object", "not an attrs class"),
        (HEAD % "plugin('x', accepts=Loci)", "as a tuple"),
        (HEAD % "plugin('x', seed=option(1, 'Mine.'))", "shared flag --seed"),
        (HEAD % "plugin('x', size=attrs.field())", "size no default"),
        (HEAD % "" + "@hookimpl\ndef coalfit_simulators(): return [plugin('x')]", "lacks produces"),
        *(
            (
                HEAD % ""
                + f"@hookimpl\ndef coalfit_commands(): return [Command({name!r}, '', print)]",
                "clashes",
            )
            for name in ("run", "infer", "infer abc", "table more")
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_a_faulty_plugin_is_left_out_alone(with_package, code, problem):
    registry = with_package(code)
    (reported,) = registry.problems
    assert problem.replace("0.1.0", metadata.version("coalfit")) in reported
    assert "sound" in registry.plugins["statistic"]


def test_a_format_that_fails_when_asked_stops_no_other_file(with_package, monkeypatch, capsys):
    hook = "@hookimpl\ndef coalfit_formats(): return [plugin('x', claims=lambda *_: 1 / 0, read=0)]"
    registry = with_package(HEAD % "" + hook)
    monkeypatch.setattr(inputs, "installed", lambda: registry)
    assert coalfit.load_model(CONSTANT).name == "constant"
    assert 'The format "x" of aaa_plugin is left out' in capsys.readouterr().err
