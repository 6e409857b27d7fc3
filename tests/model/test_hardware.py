from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from indicator_bert.model.hardware import TorchRunner


class StateProbe(torch.nn.Linear):
    def forward(self, index):
        if index < 0:
            raise ValueError("negative index")
        return {"state": torch.tensor([index, torch.get_num_threads(), torch.is_inference_mode_enabled()])}


@pytest.fixture
def run_probe():
    thread_count = torch.get_num_threads()
    torch.set_num_threads(4)
    yield lambda indices: TorchRunner(StateProbe(1, 1))([{"index": np.array(index)} for index in indices])
    torch.set_num_threads(thread_count)


@pytest.mark.parametrize(("batch_count", "threads_per_batch"), [(0, 4), (5, 4), (6, 2), (11, 2), (40, 1)])
def test_many_batches_divide_the_threads_and_keep_their_order(run_probe, batch_count, threads_per_batch):
    states = [output["state"].tolist() for output in run_probe(range(batch_count))]
    assert states == [[index, threads_per_batch, True] for index in range(batch_count)]


def test_the_thread_count_of_other_threads_is_unchanged_even_after_an_error(run_probe):
    with pytest.raises(ValueError, match="negative index"):
        run_probe([*range(20), -1])
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == 4
