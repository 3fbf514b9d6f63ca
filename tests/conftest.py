import pytest
from hypothesis import settings

from tests.support.scenes import Scene

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def scene():
    return Scene()


@pytest.fixture
def room(scene, tmp_path):
    """A folder with room.wav and room.rttm."""
    scene.save(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def parakeet(tmp_path_factory):
    from tests.support.models import save_parakeet

    return save_parakeet(tmp_path_factory.mktemp("parakeet"))


@pytest.fixture(scope="session")
def tones(tmp_path_factory):
    """A folder with train.toml, the data directories train and test, and the model that they give."""
    from tests.support.tones import CONFIG, save_data
    from tsasr.train.run import train

    folder = tmp_path_factory.mktemp("tones")
    (folder / "train.toml").write_text(CONFIG)
    save_data(folder / "test", 20, seed=1)
    train(folder / "train.toml", save_data(folder / "train", 150), folder / "model", device="cpu", say=len)
    return folder


@pytest.fixture(scope="session")
def accents(tones, tmp_path_factory):
    """A folder with the data directories train and test, and the adapters that they give for the model of `tones`."""
    from tests.support.tones import save_accents
    from tsasr.adapt import adapt
    from tsasr.recognizers import ModelOptions

    folder = tmp_path_factory.mktemp("accents")
    save_accents(folder / "test", 8, seed=1)
    adapt(save_accents(folder / "train", 14), folder / "adapters", ModelOptions(str(tones / "model")))
    return folder
