"""Folders and zips, as people really keep them."""

import os
import shutil
import struct
import unicodedata
import zipfile
import zlib

import numpy as np
import pytest

import benchkit
from benchkit import BadInput
from benchkit_datasets import Pictures
from benchkit_datasets.folders import files

pytestmark = pytest.mark.usefixtures("model")


def refusal(*arguments, **options):
    with pytest.raises(BadInput) as caught:
        Pictures(*arguments, **options).load()
    return str(caught.value)


def assert_same(data, expected):
    assert np.array_equal(data.X, expected.X) and data.y.tolist() == expected.y.tolist()


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("dog cat", {"y": "cat dog"}),
        ("top/v2/cat top/v2/dog", {"y": "cat dog"}),
        ("train/cat train/dog", {"y": "cat dog"}),
        ("ant/images bee/images", {"y": "ant bee"}),
        ("train/a train/b test", {"y": "a b"}),
        ("train/a/images train/b/images val/images", {"y": "a b"}),
        ("train/a train/b valid/a test/unknown", {"y": "a b a", "part": "train train val"}),
        ("train/a train/b test/a", {"y": "a a b", "part": "test train train"}),
        ("car train", {"y": "car train"}),
        ("TEST/b Train/a valid/a", {"y": "b a a", "part": "test train val"}),
        ("seg_test/b seg_train/a", {"y": "b a", "part": "test train"}),
        ("a/test a/train b/train", {"y": "a a b", "part": "test train train"}),
        ("art/a art/b web/a", {"y": "a b a", "domain": "art art web"}),
        ("art/images/a art/images/b web/images/a", {"y": "a b a", "domain": "art art web"}),
        (
            "art/test/a web/train/a web/val/b",
            {"y": "a a b", "domain": "art web web", "part": "test train val"},
        ),
        (
            "test/art/a train/web/a val/web/b",
            {"y": "a a b", "domain": "art web web", "part": "test train val"},
        ),
    ],
)
def test_layouts(plant, folders, expected):
    data = Pictures(plant(*folders.split(), count=1)).load()
    assert {name: " ".join(values) for name, values in {"y": data.y, **data.columns}.items()} == expected
    assert data.X.dtype == np.float32 and data.scaling == "unit"


@pytest.mark.parametrize(
    ("folders", "cause"),
    [
        (".", "not sorted into classes"),
        ("cat", "not sorted into classes"),
        ("train test", "not sorted into classes"),
        ("train/cat test/cat", "not sorted into classes"),
        ("pets/cat pets/dog cars/van", "levels=[class,subject]"),
        ("north/sign1 north/sign2 south/sign1", "levels=[domain,class]"),
        ("a/x/cat b/y/cat b/y/dog", "too deep"),
        ("train/cat test/dog extra/cat", "ignore=['extra']"),
        ("cat dog dog/old", "ignore=['dog/old']"),
    ],
)
def test_layouts_that_are_refused(plant, model, folders, cause):
    assert cause in refusal(plant(*folders.split())) and not model.asked


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ("class class", {"y": "north/s1 north/s2 south/s1"}),
        ("class subject", {"y": "north north south", "subject": "s1 s2 s1"}),
        ("domain class", {"y": "s1 s2 s1", "domain": "north north south"}),
        ("class ignore", {"y": "north north south"}),
    ],
)
def test_levels_says_what_each_folder_is(plant, levels, expected):
    top = plant("north/s1", "north/s2", "south/s1", count=1)
    data = Pictures(top, levels=levels.split()).survey()
    assert {name: " ".join(values) for name, values in {"y": data.y, **data.columns}.items()} == expected
    assert "a role for each of north and s1" in refusal(top, levels="class")


@pytest.mark.parametrize("inner", ["healthy rot", "1 2", "class1 class2"])
def test_shared_inner_names_are_asked_about_before_any_fitting(plant, model, inner):
    top = plant(*(f"{upper}/{lower}" for upper in ("apple", "grape") for lower in inner.split()), count=6)
    options = {"splits": 2, "jobs": 0, "track": False}
    with pytest.raises(BadInput, match=r"levels=\[class,class\].*levels=\[domain,class\]"):
        benchkit.compare("ncm", top, scenario="holdout", **options)
    with pytest.raises(BadInput, match=r"levels=\[class,class\]"):
        benchkit.fit("ncm", top)
    assert not model.asked
    assert len(benchkit.fit("ncm", f"{top}[levels=[domain,class]]").classes_) == 2


def test_numbered_classes_sort_as_numbers_and_a_model_answers_with_their_names(plant):
    pictures = Pictures(plant("10", "2", "1"))
    assert np.unique((data := pictures.survey()).y).tolist() == [1, 2, 10]
    assert pictures.make_reader(data).labels == {"1": "1", "2": "2", "10": "10"}


def test_a_large_folder_without_labels_is_the_one_that_is_called_odd(plant):
    plant("pred", count=9)
    top = plant("train/a", "train/b")
    assert "ignore=['pred']" in refusal(top) and len(Pictures(top, ignore="pred").survey().y) == 4


def test_ignore_is_the_fix_that_it_is_said_to_be(plant):
    top = plant("train/cat", "test/dog", "extra/cat", "test/dog/old", "train/cat/a[1]")
    assert len(Pictures(top, ignore=["extra", "dog/o*", "train/cat/a[1]"]).load().y) == 4


def test_empty_classes_and_classes_that_a_part_lacks_are_warned_of(plant):
    top = plant("train/cat", "train/dog", "test/cat")
    (top / "train/eel").mkdir()
    assert Pictures(top).load().warnings == [
        "Left out for lack of files: train/eel.",
        "The part test lacks 1 class: dog.",
    ]


def test_litter_changes_nothing_and_other_files_are_counted(plant):
    top = plant("cat", "dog")
    clean = Pictures(top).load()
    plant(".ipynb_checkpoints", "cat/.ipynb_checkpoints", "__MACOSX/cat")
    for name in (".DS_Store", "cat/._00.png", "README.md", "cat/Thumbs.db", "dog/Thumbs.db"):
        (top / name).write_text("no picture")
    (top / "cat/00.png").rename(top / "cat/00.JPG")
    assert_same(data := Pictures(top).load(), clean)
    assert "Skipped 3 files of other kinds (.db: 2 and .md: 1)." in data.notes and not data.warnings


@pytest.mark.parametrize("system", ["linux", "windows", "macos"])
def test_a_zip_reads_as_its_folder_does(plant, tmp_path, system):
    top, path = plant("café", "cafe au lait", "cafz"), tmp_path / "photos.ZIP"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(top.rglob("*.png"), reverse=True):
            name = file.relative_to(tmp_path).as_posix()
            # macOS parts an accent from its letter, and does not flag the name as UTF-8.
            spelt = {"windows": name.replace("/", "\\"), "macos": name.replace("é", "e~~")}.get(system, name)
            archive.writestr(spelt, file.read_bytes())
            archive.writestr(f"__MACOSX/{file.parent.name}/._{file.name}", "fork")
    path.write_bytes(path.read_bytes().replace(b"cafe~~", unicodedata.normalize("NFD", "café").encode()))
    assert Pictures.accepts(path) and Pictures.accepts(top)
    assert_same(Pictures(path).load(), Pictures(top).load())


def test_what_holds_no_image_is_left_to_other_readers(tmp_path):
    with zipfile.ZipFile(tmp_path / "table.zip", "w") as archive:
        archive.writestr("table.csv", "a,label")
    assert not any(map(Pictures.accepts, [tmp_path, tmp_path / "table.zip", tmp_path / "none", "text"]))
    assert "no file that ends in .jpg" in refusal(tmp_path)
    assert "No such file" in refusal(tmp_path / "none")


def test_a_zip_that_is_cut_short_damaged_or_a_bomb(plant, tmp_path, monkeypatch):
    path = tmp_path / "a.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for file in sorted((top := plant("cat", "dog")).rglob("*.png")):
            archive.write(file, file.relative_to(top))
    whole = path.read_bytes()
    path.write_bytes(whole.replace(b"IDAT", b"idat", 1))
    assert "cat/00.png: damaged in the zip" in refusal(path)
    path.write_bytes(whole[:-100])
    assert "cut short" in refusal(path)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10**6)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("cat/1.png", bytes(2 * 10**6))
    assert "Too large" in refusal(path)
    monkeypatch.setattr(files, "MAX_FILES", 3)
    assert "over 3 files" in refusal(top)


def test_links_are_followed_and_folders_visited_once(plant, tmp_path):
    top = plant("cat", "dog", "eel")
    clean = Pictures(top).load()
    (top / "eel").symlink_to((top / "eel").rename(tmp_path / "elsewhere"))
    (top / "cat/loop").symlink_to(top)
    (top / "alias").symlink_to(top / "dog")
    assert_same(Pictures(top).load(), clean)


def test_all_unreadable_files_are_named_at_once_and_can_be_dropped(plant, model):
    top = plant("cat", "dog")
    (top / "cat/00a.jpg").write_bytes(b"")
    (top / "cat/cut.png").write_bytes((top / "cat/00.png").read_bytes()[:60])
    (top / "dog/phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    (top / "dog/lfs.jpg").write_text("version https://git-lfs.github.com/spec/v1")
    (top / "dog/gone.jpg").symlink_to("nowhere")
    os.mkfifo(top / "dog/pipe.jpg")
    for _ in range(2):  # no failure is taken from the cache, nor lost to it
        message = refusal(top)
        assert "6 of 10 files" in message and "unreadable=drop" in message and not model.asked
        assert all(name in message for name in ("00a", "cut.png", "phone", "lfs.jpg", "gone", "pipe"))
    data = Pictures(top, unreadable="drop").load()
    assert data.row_numbers.tolist() == [0, 2, 4, 5] and "Dropped 6 of 10" in data.warnings[0]


def test_a_warning_when_all_deep_images_stay_dark(plant, encode):
    top = plant("cat", "dog")
    (top / "cat/deep.png").write_bytes(encode(np.full((4, 4), 4000, np.uint16)))
    for _ in range(2):
        assert "1 of 5 images" in Pictures(top).load().limits[0]
    (top / "dog/deep.png").write_bytes(encode(np.full((4, 4), 40_000, np.uint16)))
    assert not Pictures(top).load().warnings


def test_duplicates_are_named_across_classes_and_parts(plant, encode, model):
    top = plant("train/cat", "train/dog", "test/cat", "test/dog")
    shutil.copy(top / "test/cat/00.png", top / "train/cat/copy.png")
    shutil.copy(top / "train/cat/01.png", top / "train/dog/copy.png")
    data = Pictures(top).load()
    said = " ".join([*data.notes, *data.warnings])
    assert "1 with another label: train/dog/copy.png repeats train/cat/01.png" in said
    assert "1 in another part: train/cat/copy.png repeats test/cat/00.png" in said
    assert len(Pictures(top, duplicates="drop").load().y) == len(model.asked) == 8


def write_zip(path, top, spell, extra=lambda name, raw: b""):
    """Write names in bytes of our choice, which `zipfile` would turn into UTF-8."""
    names = {}
    with zipfile.ZipFile(path, "w") as archive:
        for number, file in enumerate(sorted(top.rglob("*.png"))):
            raw = spell(name := file.relative_to(top).as_posix())
            member = zipfile.ZipInfo(chr(ord("A") + number) * len(raw))
            names[member.filename.encode()], member.extra = raw, extra(name, raw)
            archive.writestr(member, file.read_bytes())
    for stand_in, raw in names.items():
        path.write_bytes(path.read_bytes().replace(stand_in, raw))
    return path


@pytest.mark.parametrize(("classes", "encoding"), [(("кошка", "пёс"), "cp866"), (("表紙", "猫"), "cp932")])
def test_a_zip_from_a_windows_of_another_script(plant, tmp_path, classes, encoding):
    clean = Pictures(top := plant(*classes)).load()
    path = write_zip(tmp_path / "a.zip", top, lambda name: name.encode(encoding))
    guessed = Pictures(path).load()
    assert len(set(guessed.y)) == 2 and encoding in guessed.warnings[0]
    assert_same(Pictures(path, encoding=encoding).load(), clean)
    assert "not in an encoding 'ascii'" in refusal(path, encoding="ascii")

    def add_unicode(name, raw):
        return struct.pack("<HHBL", 0x7075, 5 + len(name.encode()), 1, zlib.crc32(raw)) + name.encode()

    write_zip(path, top, lambda name: name.encode(encoding), add_unicode)
    assert_same(data := Pictures(path).load(), clean)
    assert not data.warnings


def test_a_zip_of_too_many_files_is_refused_before_they_are_listed(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 2)  # so that it gets a large zip's end record
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.comment = b"a comment"
        for number in range(4):
            archive.writestr(f"cat/{number}.png", "")
    monkeypatch.setattr(files, "MAX_FILES", 3)
    monkeypatch.delattr(zipfile.ZipFile, "_RealGetContents")
    assert "over 3 files" in refusal(path)
