import gc
from functools import partial

import pytest


@pytest.fixture(scope="module", autouse=True)
def freeze_existing_objects(encoder):
    """Each training run calls `gc.collect`, which would otherwise traverse all the imported libraries."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def create_trainer(encoder, tmp_path):
    from support import trainers

    return partial(trainers.create_trainer, encoder, tmp_path)


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run_training(encoder, output_directory):
    from support.trainers import train_tiny_model

    return partial(train_tiny_model, encoder, output_directory)
