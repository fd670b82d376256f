"""An output folder never costs a user a file, or a finished result."""

import json

import pytest

from coalfit import CoalfitError
from coalfit.report import Result
from coalfit.run import Run
from coalfit.run.checksums import source_checksums
from coalfit.workflows.infer import run_analysis
from helpers import write


def analyse(folder, files, data=(), during=lambda: None, **flags):
    def work():
        during()
        return Result(method="test", headline="Done.", files=files)

    options = {"output": folder, "quiet": True, **flags}
    return run_analysis(
        work, {"data": list(map(str, data))}, [], Run.from_options(options), options
    )


@pytest.mark.parametrize(("mine", "name"), [("notes.tsv", "notes.tsv"), ("samples", "samples/1")])
def test_a_users_file_in_the_way_survives_and_so_does_the_result(tmp_path, mine, name):
    write(tmp_path / mine, "mine")
    with pytest.raises(CoalfitError, match=rf"would replace .*{mine}.* whole in .*result-"):
        analyse(tmp_path, {name: "new"}, force=True)
    assert (tmp_path / mine).read_text() == "mine"
    (spare,) = tmp_path.glob("result-*")
    assert (spare / name).read_text() == "new"
    assert (spare / "result.json").exists()
    assert not (tmp_path / "result.json").exists()


def test_a_file_added_after_an_earlier_result_is_not_taken_for_part_of_it(tmp_path):
    analyse(tmp_path, {})
    write(tmp_path / "extra.tsv", "mine")
    with pytest.raises(CoalfitError, match="did not write"):
        analyse(tmp_path, {"extra.tsv": "new"}, force=True)
    assert (tmp_path / "extra.tsv").read_text() == "mine"


def test_an_edited_result_is_replaced_only_when_asked(tmp_path):
    analyse(tmp_path, {"a.tsv": "old"})
    with pytest.raises(CoalfitError, match=r"a\.tsv was changed .* whole in"):
        analyse(tmp_path, {"a.tsv": "new"}, during=lambda: write(tmp_path / "a.tsv", "edited"))
    with pytest.raises(CoalfitError, match=r"a\.tsv was changed"):
        analyse(tmp_path, {"a.tsv": "new"}, during=lambda: pytest.fail("the work began"))
    assert (tmp_path / "a.tsv").read_text() == "edited"
    analyse(tmp_path, {"a.tsv": "new"}, force=True)
    assert (tmp_path / "a.tsv").read_text() == "new"


def test_a_record_cannot_have_a_file_outside_its_folder_deleted(tmp_path):
    analyse(tmp_path / "out", {})
    record = json.loads((tmp_path / "out" / "job.json").read_text())
    record["files"] += ["../mine", write(tmp_path / "mine", "mine")]
    write(tmp_path / "out" / "job.json", json.dumps(record))
    analyse(tmp_path / "out", {}, force=True)
    assert (tmp_path / "mine").exists()


def test_a_folder_of_data_is_checksummed_without_the_results_within_it(tmp_path):
    (samples := tmp_path / "samples").mkdir()
    write(samples / "1.trees", "one")
    first = analyse(tmp_path / "fit", {}, [tmp_path]).provenance["input_checksums"]
    assert first == source_checksums([str(tmp_path)]) != {}
    analyse(tmp_path / "fit", {}, [tmp_path])
    write(samples / "1.trees", "two")
    with pytest.raises(CoalfitError, match="different command"):
        analyse(tmp_path / "fit", {}, [tmp_path])


@pytest.mark.parametrize("source", [".", "samples", "samples/1.trees"])
def test_a_result_never_replaces_its_own_data(tmp_path, source):
    analyse(tmp_path, {"samples/1.trees": "one"})
    with pytest.raises(CoalfitError, match="result would replace"):
        analyse(tmp_path, {}, [tmp_path / source], force=True)


def test_a_result_that_cannot_be_written_costs_no_earlier_one(tmp_path):
    def full(path):
        raise OSError(28, "No space left on device")

    analyse(tmp_path, {"a.tsv": "old"})
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(CoalfitError, match="No space"):
        analyse(tmp_path, {"a.tsv": "new", "b.trees": full})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_file_that_a_writer_adds_beside_its_own_replaces_none_of_the_users(tmp_path):
    def indexed(path):
        write(path, "new")
        write(path.with_suffix(".idx"), "new")

    write(tmp_path / "a.idx", "mine")
    with pytest.raises(CoalfitError, match=r"would replace .*a\.idx"):
        analyse(tmp_path, {"a.dat": indexed})
    assert (tmp_path / "a.idx").read_text() == "mine"


def test_no_files_name_leads_out_of_the_folder(tmp_path):
    for name in ("../up.tsv", str(tmp_path / "up.tsv"), "job.json"):
        with pytest.raises(CoalfitError, match="cannot have a file named"):
            analyse(tmp_path / "out", {name: "text"})
    assert not (tmp_path / "up.tsv").exists()
