import pytest

from evorec.data import load_dataset
from evorec.settings import DataSettings


@pytest.fixture
def write(tmp_path):
    """Write files, given as text or bytes by name, and return the path of the first."""

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(tmp_path / next(iter(files)))

    return write


@pytest.fixture
def load():
    """Under the plainest split, which keeps the rows as they were read."""
    plain = {"default_hold_out": "order", "repeats": False, "keep_dislikes": True, "all_items": False}
    return lambda data=None, **settings: load_dataset(DataSettings(data=data and str(data), **plain | settings))


@pytest.fixture
def load_csv(write, load):
    return lambda text, **settings: load(write({"shop.csv": text}), **settings)


@pytest.fixture(scope="session")
def histories():
    def histories(dataset):
        bounds = zip(dataset.user_ids, dataset.offsets, dataset.offsets[1:], strict=False)
        return {user: [dataset.item_ids[i] for i in dataset.items[start:end]] for user, start, end in bounds}

    return histories


@pytest.fixture(scope="session")
def cards():
    return lambda dataset: dict(
        zip(dataset.item_ids, zip(dataset.titles, dataset.categories, strict=True), strict=True)
    )
