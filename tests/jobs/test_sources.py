import pytest

from ridgebeam.errors import InvalidInput
from ridgebeam.jobs.sources import find_source


@pytest.fixture
def root(tmp_path):
    for name in [
        "data/b.csv",
        "data/a.csv",
        "data/.hidden.csv",
        "data/odd[1].txt",
        "data/2024/c.csv",
        "secret.csv",
    ]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "data/links").mkdir()
    for link, target in {
        "same": "data/a.csv",
        "out": "secret.csv",
        "up": ".",
        "loop": "data/links/loop",
    }.items():
        (tmp_path / "data/links" / link).symlink_to(tmp_path / target)
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("a.csv", ["a.csv"]),
        ("{root}/a.csv", ["a.csv"]),
        ("*.csv", ["a.csv", "b.csv"]),
        ("**/c.csv", ["2024/c.csv"]),
        ("odd[1].txt", ["odd[1].txt"]),
        ("links/same", ["a.csv"]),
    ],
)
def test_paths_and_globs_are_found_in_order(root, pattern, names):
    assert find_source(pattern.format(root=root), root) == [root / name for name in names]


@pytest.mark.parametrize(
    "pattern",
    [
        *(
            "../secret.csv",
            "../*.csv",
            "2024/../../secret.csv",
            "{root}/../secret.csv",
            "{root.parent}/secret.csv",
        ),
        *("links/out", "links/up/secret.csv", "links/up/*.csv", "links/*", "links/loop"),
        *("", ".", "2024", "none.csv", "a\0", "a**b", "a" * 5000),
    ],
    ids=lambda pattern: repr(pattern[:30]),
)
def test_everything_else_gets_one_answer(root, pattern):
    with pytest.raises(InvalidInput, match="all of them inside DATA_ROOT"):
        find_source(pattern.format(root=root), root)


def test_source_is_off_without_a_root():
    with pytest.raises(InvalidInput, match="DATA_ROOT is not set"):
        find_source("a.csv", None)
