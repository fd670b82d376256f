"""fastsimcoal2's files: what they mean, against theory and against Demes written by hand."""

import math
import re

import demes
import numpy as np
import pytest

import coalfit
from coalfit import CoalfitError
from coalfit.data import Design
from coalfit_coalescent import Coalescent
from coalfit_fastsimcoal.formulas import parse_formula
from coalfit_moments import Moments
from coalfit_sfs.cells import Cells
from helpers import PUBLIC_DATA, cli, graph, needs_public_data, write

EXAMPLES = PUBLIC_DATA / "fastsimcoal"


def template(sizes, samples, events=(), growth=None, matrices=(), data="FREQ 1 0 1e-8", loci=1):
    sections = [
        [f"{len(sizes)} samples to simulate :"],
        sizes,
        samples,
        growth or [0] * len(sizes),
        [len(matrices)],
        *matrices,
        [f"{len(events)} historical event", *events],
        [f"{loci} 0"],
        [1],
        [data],
    ]
    return "".join("//A section\n" + "".join(f"{line}\n" for line in own) for own in sections)


def par(tmp_path, *arguments, **options):
    return coalfit.load_model(write(tmp_path / "x.par", template(*arguments, **options)))


def lengths(model, genealogies=200_000, engine=Coalescent):
    cells = Cells.each(Design(model.design.haplotypes, ()))
    own = engine().expect(model.typical, [], cells)(genealogies, np.random.SeedSequence(1))
    return own.values.reshape(cells.shape)


SPLIT = template(
    ["N0$", "N1$"], [6, "4 // the island"], ["T$ 1 0 1 RESIZE 0 1"],
    matrices=[["0 M", "0 0"], ["0 0", "0 0"]],
)  # fmt: skip
RANGES = """// Ranges
[PARAMETERS]
1 N0$ unif 1000 10000 output
1 N1$ logunif 100 1e5 output bounded
1 T$ unif 100 2e4 output
0 NM logunif 0.01 10 hide
[RULES]
[COMPLEX PARAMETERS]
0 RESIZE = 20000/N0$ hide
0 M = NM / N0$ output
"""
TRUTH = {"N0$": 30_000, "N1$": 10_000, "T$": 8000, "NM": 1.5}


def split_model(tmp_path, tpl=SPLIT, est=RANGES):
    write(tmp_path / "x.est", est)
    return coalfit.load_model(write(tmp_path / "x.tpl", tpl))


def test_sizes_are_gene_copies_and_migration_runs_backward(tmp_path):
    model = split_model(tmp_path).fix(TRUTH)
    by_hand = graph("""demes:
      - {name: pop0, epochs: [{start_size: 10000, end_time: 8000}, {start_size: 15000}]}
      - {name: pop1, ancestors: [pop0], start_time: 8000, epochs: [{start_size: 5000}]}
migrations: [{source: pop1, dest: pop0, rate: 0.00005}]""")
    model.typical.graph.assert_close(by_hand)
    assert (str(model.design.haplotypes), model.typical.mutation_rate) == ("pop0=6,pop1=4", 1e-8)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text.replace("\n", "\n\n \n"),
        lambda text: text.replace("\n", "\t// 1 2 3\n"),
        lambda text: text.replace(" ", " \t "),
        lambda text: text.replace("\n1 0\n", "\n1 0 loci in all\n").replace("N1$\n", "N1$ isle\n"),
        lambda text: text.replace("0.01 10", "10 0.01").replace("1e-8\n", "1e-8\nMy notes\n"),
        lambda text: text.replace("output", "OUTPUT").replace("logunif", "LogUnif"),
    ],
)
def test_spacing_case_and_comments_change_nothing(tmp_path, change):
    clean = split_model(tmp_path).typical.graph
    assert split_model(tmp_path, change(SPLIT), change(RANGES)).typical.graph == clean


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("A+2B*2", 8),
        ("A-2B/3", 1),
        ("pow10(A)*2", 200),
        ("A %max% 2B %min% 2.5", 2.5),
        ("A != 2B ? log10(100)+1 : 0", 3),
        ("A>2B?1:abs(-1e1)", 10),
        ("exp(log(A@))", 7),
    ],
)
def test_formulas_follow_the_usual_precedence(text, value):
    values = {"A": 2.0, "2B": 3.0, "A@": 7.0}
    assert parse_formula(text, values, "here").evaluate(values) == pytest.approx(value)


def test_growth_resizing_keep_and_nomig(tmp_path):
    events = ["100 0 0 0 2 keep keep", "300 0 0 0 500 0 0 absoluteResize nomig", "900 1 0 1 1 0 0"]
    model = par(tmp_path, [1000, 400], [2, 2], events, [-0.01, 0], [["0 0.001", "0 0"]])
    history = model.typical.graph
    sizes = [history["pop0"].size_at(time) for time in (50, 200, 400)]
    assert sizes == pytest.approx([500 * math.exp(-0.5), 1000 * math.exp(-2), 250])
    assert [(flow.start_time, flow.end_time) for flow in history.migrations] == [(300, 0)]


def test_the_order_of_events_follows_the_parameters(tmp_path):
    text = template([100] * 3, [2] * 3, ["A 1 0 1 2 0 0", "B 2 0 1 N 0 0 absoluteResize"])
    est = "[PARAMETERS]\n1 A unif 1 99\n1 B unif 1 99\n1 N unif 1000 1000 bounded\n[RULES]\nA < 90"
    model = split_model(tmp_path, text, est)
    roots = [model.fix({"A": a, "B": 50}).typical.graph["pop0"].epochs[0].end_size for a in (9, 80)]
    assert roots == [500, 1000]
    assert model.trial.values[:, 0].max() < 90


def test_simultaneous_moves_run_in_the_files_order(tmp_path):
    """Both pairs end in the tiny deme 0, or one stays in the large deme 1 for 1,000 generations."""
    chain, last = ["10 2 1 1 1 0 0", "10 1 0 1 1 0 0"], ["1000 1 0 1 1 0 0"]
    for events, time in ((chain, 11), (chain[::-1], 1001)):
        model = par(tmp_path, [1, 1e9, 1e9], [0, 0, 2], events + last)
        assert lengths(model, 2000)[1] == pytest.approx(2 * time, rel=0.01)


def test_a_sample_may_be_as_old_as_its_demes_merger(tmp_path):
    model = par(tmp_path, [1000, 1000], [1, "1 500"], ["500 1 0 1 1 0 0"])
    assert lengths(model).ravel()[1:3] == pytest.approx([1000, 1500], rel=0.01)


def test_slow_endless_growth_and_a_comment_in_another_encoding(tmp_path):
    text = template([1000], [2], growth=[1e-5]).replace("A section", "é")
    (tmp_path / "x.par").write_text(text, encoding="cp1252")
    assert lengths(coalfit.load_model(tmp_path / "x.par"))[1] == pytest.approx(2020, rel=0.01)


def test_a_killed_deme_takes_no_migrants(tmp_path):
    arguments, matrix = ([1000, 1000], [2, 2]), [["0 0.001", "0 0"]]
    model = par(tmp_path, *arguments, ["500 1 0 1 1 0 0", "500 1 1 0 0 0 0"], matrices=matrix)
    assert model.typical.graph["pop1"].start_time == 500
    with pytest.raises(CoalfitError, match="can never meet"):
        _ = par(tmp_path, *arguments, matrices=[["0 0", "0 0"]]).trial


@pytest.mark.parametrize("engine", [Coalescent, Moments])
def test_an_instant_bottleneck_joins_a_pair_by_its_intensity(tmp_path, engine):
    model = par(tmp_path, [1000], [2], ["500 0 0 0 0.7 0 0 instbot"])
    time = 1000 * (1 - math.exp(-0.5)) + 1000 * math.exp(-0.5 - 0.7)
    assert lengths(model, engine=engine)[1] == pytest.approx(2 * time, rel=0.01)


def test_inbreeding_joins_an_individuals_copies_at_its_age(tmp_path):
    assert lengths(par(tmp_path, [1000], ["2 300 0.25"]))[1] == pytest.approx(1500, rel=0.01)
    assert lengths(par(tmp_path, [1000], ["4 0 1"]))[1:4] == pytest.approx([0, 2000, 0], abs=20)


@pytest.mark.parametrize("simulator", ["coalescent", "msprime"])
def test_a_pool_adds_up_samples_of_different_demes_and_ages(tmp_path, simulator):
    sizes = ["1000 sfspool 0", "1000 sfspool 0", "1000 sfspool -1"]
    model = par(tmp_path, sizes, [1, "1 400", 0], ["2000 1 2 1 1 0 0", "2000 0 2 1 1 0 0"])
    assert lengths(model)[1] == pytest.approx(2 * 3000 - 400, rel=0.01)
    options = {"loci": 300, "mutation_rate": 1e-6, "simulator": simulator, "seed": 1}
    spectrum = coalfit.stat("sfs", coalfit.simulate(model, **options))
    assert spectrum.values[1] == pytest.approx(300 * 5.6, rel=0.1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1 historical", "2 historical", r"x\.tpl line 21: this says 2 historical events, but 1"),
        ("1 historical", "0 historical", "line 21: this says 0"),
        ("T$ 1 0", "TDIV 1 0", r'line 22: "TDIV" is not a parameter'),
        ("N1$\n", "N1\n", r'line 5: "N1" is not .* Did you mean "N1\$"'),
        ("RESIZE 0 1", "RESIZE 0 1 transition", 'line 22: "transition" is not supported'),
        ("RESIZE 0 1", "RESIZE 0", "line 22: .*Give all seven"),
        ("T$ 1 0", "T$ 2 0", "line 22: the source deme must lie from 0 to 1"),
        ("RESIZE 0 1", "RESIZE 0 2", "line 22: the matrix must lie from 0 to 1"),
        ("RESIZE 0 1", "RESIZE 0.01 1", "grows without end"),
        ("T$ 1 0 1", "T$ 1 0 0", "can never meet"),
        ("0 M\n", "0 M 0\n", "line 15: expected a row of 2 migration rates"),
        ("FREQ", "MICROSAT", 'line 28: the data type "MICROSAT" is not supported'),
        ("FREQ 1 0 1e-8", "", "ends before the data type"),
        ("logunif 100", "normal 100", r"x\.est line 4: write 0 or 1, a name, unif or logunif"),
        ("20000/N0$", "20000/NANC", r'x\.est line 9: "NANC" is not a parameter'),
        ("NM / N0$", "NM / / N0$", "line 10: cannot read"),
        ("1 T$", "1 N0$", "line 5: N0. is already defined"),
    ],
)
def test_faulty_models(tmp_path, old, new, message):
    with pytest.raises(CoalfitError, match=message):
        _ = split_model(tmp_path, SPLIT.replace(old, new), RANGES.replace(old, new)).trial


JOINT = "1 observation\n\td0_0\td0_1\td0_2\nd1_0\t900\t1\t2\nd1_1\t3\t4\t0\n"
VALUES = [[900, 3], [1, 4], [2, 0]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x_jointDAFpop1_0.obs", JOINT),
        ("x_jointDAFpop1_0.obs", JOINT.replace("\t", " ").replace("\n", "\t\r\n\r\n")),
        ("x_jointDAFpop1_0.obs", "My data\n" + JOINT.replace("\t", ",").replace("900", "9e2")),
        ("x_jointDAFpop0_1.obs", "1 observations\nd0_0 d0_1\nd1_0 900 3\nd1_1 1 4\nd1_2 2 0\n"),
        ("x_DSFS.obs", "1 observations. No. of demes and sizes\n3\t2 0 1\n900 3 1 4 2 0\n"),
        ("x_DSFS.obs", "2 observations\n2 2 1\n450 2 1 4 0 0\n450 1 0 0 2 0\n"),
    ],
)
def test_layouts_of_one_spectrum_agree(tmp_path, name, text):
    assert coalfit.load_data(write(tmp_path / name, text)).values.tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (JOINT[:-3], "line 4: 2 counts, where its 3 labels"),
        (JOINT.replace("1 obs", "2 obs"), "2 rows of counts, where 2 observations of 2 call for 4"),
        (JOINT.replace("d1_0", "d1_2"), "line 3: expected the row for 0 copies"),
        (JOINT.replace("\t3", "\tNA"), "line 4: .*NA"),
        (JOINT.partition("\n")[2], "does not start with"),
        ("1 observations\n2 2 1\n900 3 1\n", "line 2: these sample sizes call for 6"),
    ],
)
def test_faulty_spectra(tmp_path, text, message):
    with pytest.raises(CoalfitError, match=message):
        coalfit.load_data(write(tmp_path / "x.obs", text))


@pytest.mark.parametrize("name", ["y_DSFS", "y_MSFS", "y_jointDAFpop1_0", "y_jointMAFpop1_0"])
def test_what_is_written_reads_back(tmp_path, name):
    model = par(tmp_path, [9000] * 3, [2, 4, 3], ["50 2 1 1 1 0 0", "90 1 0 1 1 0 0"])
    loci = coalfit.simulate(model, loci=500, seed=1).data
    options = {"folded": False, "pairwise": False}
    coalfit.stat("sfs", loci, output=tmp_path / f"{name}.obs", **options)
    wanted = coalfit.stat("sfs", loci, folded="M" in name, pairwise="joint" in name)
    paths = sorted(tmp_path.glob("y_*.obs"))
    np.testing.assert_allclose(coalfit.load_data(paths[::-1]).values, wanted.values)
    if "joint" in name:
        with pytest.raises(CoalfitError, match="Missing: pop2_1"):
            coalfit.load_data(paths[:2])


def observed(tmp_path, name="x_jointDAFpop1_0.obs"):
    model = split_model(tmp_path).fix(TRUTH)
    loci = coalfit.simulate(model, loci=200_000, locus_length=50, seed=1).data
    coalfit.stat("sfs", loci, folded=False, output=tmp_path / name)
    return tmp_path / name


def test_a_fit_may_pass_an_upper_bound_that_is_not_marked_bounded(tmp_path):
    path = observed(tmp_path)
    result = coalfit.infer("sfs", path, model=tmp_path / "x.tpl", seed=1, output=tmp_path / "out")
    for name, value in TRUTH.items():
        assert result.parameters[name].estimate == pytest.approx(value, rel=0.15)
    fitted = demes.load(tmp_path / "out" / "model.yaml")
    assert 2 * fitted["pop1"].epochs[0].end_size == result.parameters["N1$"].estimate
    held = split_model(tmp_path, est=RANGES.replace("10000 output", "10000 output bounded"))
    assert (
        coalfit.infer("sfs", path, model=held, starts=3, seed=1).details["on_bounds"]["N0$"]
        == "upper"
    )


def test_a_spectrum_that_misfits_its_template_is_refused(tmp_path):
    path = observed(tmp_path)
    swapped = split_model(tmp_path, SPLIT.replace("6\n4 //", "4\n6 //"))
    with pytest.raises(CoalfitError, match="looks transposed"):
        coalfit.infer("sfs", path, model=swapped)
    write(path, "".join(path.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(
        CoalfitError, match="samples pop0=6,pop1=4, but the spectrum has pop0=6,pop1=3"
    ):
        coalfit.infer("sfs", path, model=split_model(tmp_path))


def test_without_monomorphic_sites_only_a_reference_or_a_number_sets_the_scale(tmp_path):
    path, est = observed(tmp_path), RANGES.replace("20000/N0$", "0.667")
    write(path, re.sub(r"d1_0\t\d+", "d1_0\t0", path.read_text()))
    with pytest.raises(CoalfitError, match="nothing sets the scale"):
        coalfit.infer("sfs", path, model=split_model(tmp_path, est=est))
    model = split_model(tmp_path, est=est.replace("1000 10000 output", "20000 40000 reference"))
    result = coalfit.infer("sfs", path, model=model, starts=4, seed=1)
    assert "N0$ is held at 30,000" in " ".join(result.warnings)
    assert result.parameters["T$"].estimate == pytest.approx(8000, rel=0.15)


def test_the_usual_fit_and_bootstrap_commands_write_the_usual_files(tmp_path):
    counts = coalfit.load_data(observed(tmp_path)).values
    words = [
        "-t",
        "x.tpl",
        "-e",
        "x.est",
        "-n100000",
        "-L40",
        "-d",
        "-M",
        "-C1",
        "-c1",
        "-q",
        "-r",
        "7",
    ]
    done = cli("fsc", *words, cwd=tmp_path)
    assert "-L, -n have no meaning here" in done.stderr
    names, numbers = (
        line.split("\t") for line in (tmp_path / "x/x.bestlhoods").read_text().splitlines()
    )
    assert names == ["N0$", "N1$", "T$", "M", "MaxEstLhood", "MaxObsLhood"]
    seen = counts[counts > 0]
    assert numbers[-1] == f"{seen @ np.log10(seen / seen.sum()):.3f}"
    assert 2 < float(numbers[-1]) - float(numbers[-2]) < 15
    assert int(numbers[2]) == pytest.approx(8000, rel=0.15)
    expected = np.loadtxt(tmp_path / "x/x_jointDAFpop1_0.txt", skiprows=1, usecols=range(1, 8)).T
    np.testing.assert_allclose(
        expected.flat[1:], counts.flat[1:] / counts.flat[1:].sum(), atol=0.01
    )

    best = (tmp_path / "x/x_maxL.par").read_text()
    write(tmp_path / "b.par", best.replace("FREQ 1", "DNA 100").replace("\n1 0\n", "\n40000 0\n"))
    assert (
        cli(
            "fsc", *["-i", "b.par", "-n2", "-j", "-d", "-s0", "-x", "-I", "-q", "-r1"], cwd=tmp_path
        ).returncode
        == 0
    )
    for ending, source in ((".tpl", "x.tpl"), (".est", "x.est"), (".pv", "x/x.pv")):
        write(tmp_path / "b/b_2" / f"b{ending}", (tmp_path / source).read_text())
    words = [
        "-t",
        "b.tpl",
        "-e",
        "b.est",
        "-d",
        "-M",
        "-q",
        "-r1",
        "--initValues",
        "b.pv",
        "--nosingleton",
    ]
    assert cli("fsc", *words, cwd=tmp_path / "b/b_2").returncode == 0
    again = (tmp_path / "b/b_2/b/b.bestlhoods").read_text().split()
    assert float(again[7]) == pytest.approx(10_000, rel=0.3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tree": True, "numboot": 9}, "cannot do -b, -T"),
        ({"maxlhood": False}, "Give -t x.tpl -e x.est -M"),
        ({"msfs": True}, "Give either -d"),
        ({"multiSFS": True}, r"Cannot read .*x_DSFS\.obs"),
    ],
)
def test_commands_that_cannot_be_run_are_refused(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    split_model(tmp_path)
    with pytest.raises(CoalfitError, match=message):
        coalfit.fsc(
            **{"tplfile": "x.tpl", "estfile": "x.est", "maxlhood": True, "dsfs": True, **options}
        )


@needs_public_data
def test_real_users_models_load_draw_and_simulate(tmp_path):
    paths = sorted(EXAMPLES.glob("*/*.tpl"))
    assert len(paths) >= 17
    for path in paths:
        loci = coalfit.simulate(path, loci=30, locus_length=50_000, mutation_rate=1e-7, seed=1).data
        assert loci.counts.any(axis=1).all(), path
    for name in ("Hypothesis01_mut8_pop4", "W1C"):
        (path,) = EXAMPLES.glob(f"*/{name}.tpl")
        assert "pop3" in coalfit.draw_model(path, output=tmp_path / f"{name}.svg").read_text()


@needs_public_data
def test_real_files_of_one_spectrum_agree():
    folder = EXAMPLES / "3PopExpBot20Mb"
    whole = coalfit.stat("sfs", folder / "3PopExpBot20Mb_DSFS.obs", pairwise=True)
    np.testing.assert_allclose(
        coalfit.load_data(sorted(folder.glob("*joint*"))).values, whole.values
    )
    variants = EXAMPLES / "obs-variants"
    for derived, minor in (("DSFS", "MSFS"), ("jointDAFpop1_0", "jointMAFpop1_0")):
        folded = coalfit.stat("sfs", variants / f"{derived}.obs", folded=True).values
        np.testing.assert_allclose(folded, coalfit.load_data(variants / f"{minor}.obs").values)
