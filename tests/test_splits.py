import hashlib
import random

import numpy as np
import pandas as pd
import pytest

import esa
from esa.data.dataset import Dataset
from esa_book.exhibits.splits import by_task
from esa_book.shipped import members_of, shipped_splits, split_name
from tests.toys import sized

CIFAR100, CIFAR10, MNIST = (500,) * 100, (5000,) * 10, (5421,) + (6000,) * 9


@pytest.mark.parametrize(
    ("sizes", "tasks", "overlap", "imbalance", "last_classes", "first_task", "total"),
    [
        (CIFAR100, 10, 0.3, 250, 37, [482, 262, 142, 77, 42, 22, 12, 6, 3, 2], 22_539),
        (CIFAR100, 10, 0.4, 250, 46, [482, 262, 142, 77, 42, 22, 12, 6, 3, 2], 26_534),
        (CIFAR100, 10, 0.5, 250, 55, [482, 262, 142, 77, 42, 22, 12, 6, 3, 2], 30_516),
        (CIFAR10, 5, 0.5, 100, 6, [4800, 48], 31_216),
        (MNIST, 5, 0.5, 100, 6, [5200, 52], 33_821),
    ],
)
def test_the_posters_settings(sizes, tasks, overlap, imbalance, last_classes, first_task, total):
    counts = esa.make_split(sized(*sizes), tasks, overlap, imbalance).counts
    assert counts.loc[1][lambda row: row > 0].tolist() == first_task
    assert (counts.loc[tasks] > 0).sum() == last_classes
    assert 0.97 * total <= counts.to_numpy().sum() <= total
    assert by_task(counts)["IF"].between(0.96 * imbalance, imbalance).all()


@pytest.mark.parametrize(("sizes", "total"), [(CIFAR10, 12_406), (CIFAR100, 10_847)])
def test_one_task_gives_the_standard_long_tailed_cifar(sizes, total):
    assert len(esa.make_split(sized(*sizes), tasks=1, overlap=0, imbalance=100).members) == total


@pytest.mark.parametrize("seed", range(30))
def test_any_split_keeps_the_rules(seed):
    draw = random.Random(seed)
    sizes = [draw.randint(150, 170) for _ in range(draw.randint(6, 14))]
    tasks, tenths, imbalance = draw.randint(1, 6), draw.randint(0, 10), draw.choice([1, 5, 20, None])
    if imbalance == 1:
        tenths = 0
    split = esa.make_split(
        sized(*sizes), tasks, tenths / 10, imbalance, seed, draw.choice(["novel-first", "shuffled"])
    )
    table = by_task(split.counts)
    seen = table["Novel"].cumsum().shift(fill_value=0)
    assert split.members["row"].is_unique
    assert table["Novel"].tolist() == [len(part) for part in np.array_split(sizes, tasks)]
    assert table["Returning"].tolist() == ((tenths * seen + 5) // 10).tolist()
    assert len(split.members) == sum(sizes) if imbalance is None else (table["IF"] <= imbalance).all()


def test_shuffled_ranks_leave_some_classes_rare():
    usual, shuffled = (
        esa.make_split(sized(*CIFAR100), 10, 0.3, 250, order=order).counts for order in ("novel-first", "shuffled")
    )
    assert shuffled.sum().min() <= 3 < 10 <= usual.sum().min()


def test_a_split_depends_on_content_and_seed_but_not_on_row_order():
    data = esa.load_dataset("mnist5k")
    mixed = Dataset(data.name, data.train[np.random.default_rng(0).permutation(len(data.train))], data.test)
    split, again = esa.make_split(data), esa.make_split(mixed)
    assert all(np.array_equal(split[task].pixels, again[task].pixels) for task in range(5))
    assert split.fingerprint == "f629654bd6d309a6" != esa.make_split(data, seed=2).fingerprint


def test_validation_images_are_a_tenth_of_each_class_and_never_trained_on():
    data = esa.load_dataset("mnist5k").validation
    assert set(data.test.sizes.values()) == {40}
    assert not set(data.test.ids) & {*esa.make_split(data).members["image_id"], *data.whole.test.ids}


@pytest.mark.parametrize(
    ("sizes", "request_", "message"),
    [
        ((50,) * 4, {"tasks": 5}, "tasks can be from 1 to 4"),
        ((3,) * 8, {"tasks": 5, "imbalance": 2}, "tasks can be from 1 to 3"),
        ((50,) * 6, {"imbalance": 500}, r"imbalance can be \d+ to .*51"),
        ((50,) * 6, {"overlap": 50}, "write 0.5"),
        ((50,) * 6, {"imbalance": 0.5}, "imbalance cannot be 0.5"),
        ((50,) * 6, {"order": "random"}, "'novel-first' or 'shuffled'"),
    ],
)
def test_an_impossible_request_names_what_is_feasible(sizes, request_, message):
    with pytest.raises(ValueError, match=message):
        esa.make_split(sized(*sizes), **request_)


def test_a_saved_split_can_be_used_without_esa(toy_file, tmp_path):
    esa.make_split(esa.load_dataset(toy_file), tasks=3).save(tmp_path / "split.csv", rows=True)
    table, pixels = pd.read_csv(tmp_path / "split.csv"), np.load(toy_file)["x_train"]
    assert list(table) == ["task", "class", "image_id", "row", "format"]
    ids = ["i" + hashlib.sha256(pixels[row].tobytes()).hexdigest()[:16] for row in table["row"]]
    assert table["image_id"].tolist() == ids
    assert "'=1+1" in set(table["class"])


@pytest.fixture
def saved(toy_file, tmp_path):
    split = esa.make_split(esa.load_dataset(toy_file), tasks=3)
    split.save(tmp_path / "split.csv")
    return split, tmp_path / "split.csv"


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace("a; b", "a, b"),
        lambda text: "My split,,,\n\n" + text.replace("\n2", "\n,,,\n2"),
        lambda text: text.replace("task,class,image_id", "Task, CLASS ,Image ID"),
        lambda text: text.replace(",format", "").replace(",1\n", "\n"),
    ],
    ids=["clean", "windows", "semicolons", "title and gaps", "header case", "no format column"],
)
def test_a_split_reads_back_however_it_was_saved(saved, resave):
    split, path = saved
    path.write_bytes(resave(path.read_text(encoding="utf-8")).encode())
    pd.testing.assert_frame_equal(esa.load_split(path, split.data).members, split.members)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text + text.splitlines()[1], "line 182: image .* is used twice"),
        (lambda text: text + "1,fox,i0000000000000000,1", "no training image"),
        (lambda text: text.replace(",fox,", ",Fox,"), "Did you mean 'fox'"),
        (lambda text: text.replace("\n3,", "\n5,"), "without gaps"),
        (lambda text: text.replace("\n3,", "\nthree,"), "should be a whole number"),
        (lambda text: text.replace("image_id", "picture"), "columns task, class, image_id"),
        (lambda text: text.splitlines()[0], "lists no images"),
        (lambda text: text.replace(",1\n", ",2\n"), "Upgrade esa"),
    ],
)
def test_a_bad_split_file_is_refused_with_the_cause(saved, edit, message):
    split, path = saved
    path.write_bytes(edit(path.read_text(encoding="utf-8")).encode())
    with pytest.raises(ValueError, match=message):
        esa.load_split(path, split.data)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.needs_data(name)) for name in ("mnist", "cifar10", "cifar100")]
)
def test_the_shipped_split_is_the_generated_one(name):
    usual = esa.Experiment(name)
    shipped = members_of(shipped_splits(name), split_name(usual.overlap, usual.imbalance, usual.order, seed=1))
    generated = esa.make_split(esa.load_dataset(name)).members.drop(columns="row")
    assert shipped.to_numpy().tolist() == generated.to_numpy().tolist()


def test_a_split_file_may_spell_an_accent_in_two_characters(toy_file, tmp_path):
    split = esa.make_split(esa.load_dataset(toy_file), tasks=3)
    split.save(tmp_path / "split.csv")
    (tmp_path / "mac.csv").write_bytes((tmp_path / "split.csv").read_bytes().replace("é".encode(), b"e\xcc\x81"))
    assert esa.load_split(tmp_path / "mac.csv", split.data).fingerprint == split.fingerprint
