import json

import pytest

from fair_seldonian import InputError
from fair_seldonian.flows.results.folder import (
    TRAIN_FILES,
    check_folder,
    clear_folder,
    list_jobs,
    publishing,
    staging,
)


def publish_model(folder):
    with publishing(folder, "train") as draft:
        (draft / "model").mkdir()
        (draft / "model" / "model.json").write_text("model")
        (draft / "certificate.json").write_text("certificate")


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


@pytest.mark.parametrize("name", ["model/weights.bin", "model", "report.html", "certificate.json"])
def test_a_file_that_is_not_ours_is_refused_and_kept(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="will not be replaced"):
        check_folder(tmp_path, "train", TRAIN_FILES)
    clear_folder(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_our_own_results_are_replaced_until_the_user_adds_to_the_model(tmp_path):
    publish_model(tmp_path)
    check_folder(tmp_path, "train", TRAIN_FILES)
    (tmp_path / "model" / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        check_folder(tmp_path, "train", TRAIN_FILES)


def test_a_study_does_not_replace_a_model(tmp_path):
    publish_model(tmp_path)
    with pytest.raises(InputError, match="results of `train`"):
        check_folder(tmp_path, "study", [])


def test_nor_does_it_replace_a_sweep_that_has_only_its_jobs_folders(tmp_path):
    list_jobs(tmp_path, "train", [tmp_path / "0-base"])
    check_folder(tmp_path, "study", [])
    publish_model(tmp_path / "0-base")
    with pytest.raises(InputError, match="results of `train`"):
        check_folder(tmp_path, "study", [])


def test_a_failed_write_publishes_nothing(tmp_path):
    with pytest.raises(OSError, match="disk"), publishing(tmp_path, "train") as draft:
        (draft / "certificate.json").write_text("half")
        raise OSError("disk full")
    assert names(tmp_path) == []


def test_an_earlier_sweep_is_cleared_around_the_users_files(tmp_path):
    list_jobs(tmp_path, "train", [tmp_path / "0-base", tmp_path / "1-opt"])
    publish_model(tmp_path / "0-base")
    publish_model(tmp_path / "1-opt")
    (tmp_path / "1-opt" / "notes.txt").write_text("mine")
    clear_folder(tmp_path)
    assert names(tmp_path) == ["1-opt", "1-opt/notes.txt"]


def test_nothing_outside_the_folder_is_deleted(tmp_path):
    linked, edited, kept = tmp_path / "linked", tmp_path / "edited", tmp_path / "kept"
    publish_model(linked)
    (linked / "model").rename(kept)
    (linked / "model").symlink_to(kept)
    publish_model(edited)
    listing = json.loads((edited / ".fair-seldonian.json").read_text())
    (edited / ".fair-seldonian.json").write_text(json.dumps(listing | {"files": ["../kept/model.json"]}))

    clear_folder(linked)
    clear_folder(edited)
    assert names(kept) == ["model.json"]


def test_a_linked_model_is_not_written_through(tmp_path):
    publish_model(tmp_path / "out")
    (tmp_path / "out" / "model").rename(tmp_path / "kept")
    (tmp_path / "out" / "model").symlink_to(tmp_path / "kept")
    with pytest.raises(InputError, match="will not be replaced"):
        check_folder(tmp_path / "out", "train", TRAIN_FILES)


def test_a_stage_respects_the_users_files_and_goes_after_a_kill(tmp_path):
    publish_model(tmp_path)
    (tmp_path / "alternatives.csv").write_text("mine")
    publish_model(tmp_path / ".next-0123abcd")
    (tmp_path / ".next-0123abcd" / ".lock").touch()
    with staging(tmp_path) as stage:
        with pytest.raises(InputError, match="will not be replaced"):
            check_folder(stage, "train", ["alternatives.csv"])
        with publishing(stage, "train") as draft:
            (draft / "certificate.json").write_text("no solution")
        assert (tmp_path / "model" / "model.json").exists()
    assert names(tmp_path) == [".fair-seldonian.json", "alternatives.csv", "certificate.json"]
