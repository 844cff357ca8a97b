"""A stream whose tasks are its months: a toy in ZooLake's layout, and ZooLake itself where it is at hand."""

import shutil
import threading
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from math import isnan

import numpy as np
import pytest
from PIL import Image

import esa
from esa.data import zoolake
from esa.runs import contract
from esa_book.studies.lake import DEFAULT_MODEL
from tests.toys import toy_experiment

MONTHS = [{"0": 40, "1": 30}, {"0": 10, "2": 30}, {"1": 10, "2": 10}]
another_copy = pytest.mark.filterwarnings("ignore:.*zoolake")


def write_lake(folder, within=""):
    """Two images to a frame, of different classes where a month has them."""
    for month, sizes in enumerate(MONTHS, 1):
        task, start = contract.toy_task(sizes, month), datetime(2019, month, 1, tzinfo=UTC).timestamp()
        for index, (image, label) in enumerate(zip(task.images, task.labels, strict=True)):
            frame = int(start * 1e6) + index % (len(task.labels) // 2)
            (place := folder / label / within).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image[0].numpy()).save(place / f"SPC-EAWAG-0P5X-{frame}-{index}.jpeg", quality=95)
    return folder


@pytest.fixture
def lake(tmp_path, monkeypatch):
    monkeypatch.setenv("ESA_DATA", str(tmp_path / "data"))
    return write_lake(tmp_path / "data/zoolake")


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """The folder that a server of the test's own offers in the publisher's place."""
    (served := tmp_path / "served").mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("ESA_DATA", str(tmp_path / "fetched"))
    monkeypatch.setattr(zoolake, "URL", f"http://127.0.0.1:{server.server_port}/data.zip")
    yield served
    server.shutdown()
    server.server_close()


def assert_no_frame_is_parted(data):
    parts = [set(each.frames) for each in (data.validation.train, data.validation.test, data.test)]
    assert all(parts) and len(set.union(*parts)) == sum(map(len, parts))


def test_the_tasks_are_the_months_and_no_frame_is_on_two_sides(lake):
    data = esa.load_dataset("zoolake")
    assert [set(task.labels) for task in esa.make_split(data)] == [set(month) for month in MONTHS]
    setting = esa.Experiment("zoolake")
    assert len(esa.make_split(data, setting.tasks, setting.overlap, setting.imbalance, 1, setting.order)) == 3
    assert_no_frame_is_parted(data)


@pytest.mark.needs_data("zoolake")
def test_the_real_lake_has_23_months_and_a_fifth_of_every_class_is_tested():
    data = esa.load_dataset("zoolake")
    assert len(esa.make_split(data)) == 23 and len(data.train) + len(data.test) == 17_943 - 2 * 3
    for name, learned in data.train.sizes.items():
        assert 0.16 < data.test.sizes[name] / (learned + data.test.sizes[name]) < 0.25
    assert_no_frame_is_parted(data)


def test_an_image_under_two_classes_is_left_out(lake):
    shutil.copy(next(lake.glob("0/*")), lake / "1")
    data = esa.load_dataset("zoolake")
    assert len(data.train) + len(data.test) == 130 - 1


def test_the_publishers_archive_is_the_same_dataset(publisher, tmp_path):
    write_lake(tmp_path / "archive/zooplankton_0p5x", "training_data")
    shutil.make_archive(publisher / "data", "zip", tmp_path / "archive")
    assert esa.load_dataset("zoolake").fingerprint == zoolake.load(write_lake(tmp_path / "plain")).fingerprint


def test_a_failed_download_leaves_nothing_behind(publisher, tmp_path):
    (publisher / "data.zip").write_text("<html>Moved</html>")
    with pytest.raises(FileNotFoundError, match="Unpack that archive into"):
        esa.load_dataset("zoolake")
    assert not list((tmp_path / "fetched").iterdir())


@pytest.mark.parametrize("given", [{"tasks": 5}, {"overlap": 0.3}, {"imbalance": 100}, {"order": "shuffled"}])
def test_a_stream_takes_no_setting_of_a_generated_split(given):
    with pytest.raises(ValueError, match="are its months"):
        esa.Experiment("zoolake", **given)
    assert replace(esa.Experiment("zoolake"), seed=2).tasks == 23


@another_copy
def test_a_month_is_scored_before_it_is_learned(lake):
    run = esa.run(esa.Experiment("zoolake", "slda", options={"filters": 8, "align_objects": False}))
    counts = esa.make_split(esa.load_dataset("zoolake")).counts
    later, unmet = counts[1:].to_numpy().sum(), counts["2"][2]
    assert run.next_month() > 90
    assert run.next_month(known_only=False) == pytest.approx(run.next_month() * (later - unmet) / later)


@another_copy
def test_the_confusions_are_the_errors(lake):
    run = esa.run(toy_experiment("zoolake", "finetune", tasks="default"))
    errors = np.zeros(3, int)
    for truth, _, count in run.diagnostics["confused"]:
        errors[truth] += count
    assert errors.any() and (run.test_counts - errors).tolist() == run.correct["3"]
    assert run.mean_recall == pytest.approx(100 * (1 - errors / run.test_counts).mean())


def test_a_generated_split_has_no_next_month(toy_file):
    assert isnan(esa.run(toy_experiment(toy_file, "slda")).next_month())


def test_the_chapters_default_model_is_the_classifiers():
    users = esa.Classifier(options={"align_objects": True}, memory=DEFAULT_MODEL.settings.memory)
    assert (users.method, users.settings) == (DEFAULT_MODEL.method, DEFAULT_MODEL.settings.model_dump())
