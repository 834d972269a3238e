import os
import threading

import joblib
import pytest
from distributed import Client, LocalCluster, get_task_stream

from dapgc import api
from tests.commands import PENGUINS, QUICK, QUICK_OPTIONS, run

OPTIONS = api.TrainOptions(**QUICK_OPTIONS, threads=1)


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(processes=True, **settings) as cluster, Client(cluster) as client:
        yield client


def test_two_worker_processes_give_the_local_results(client):
    table = api.read(PENGUINS)
    with joblib.parallel_config(backend="dask"), get_task_stream(client) as stream:
        model = api.train(table, api.TrainOptions(threads=1), restarts=2)
        folds = api.cross_validate(table, OPTIONS, folds=3, restarts=2)
    assert len(stream.data) == 2 + 6
    assert len({task["worker"] for task in stream.data}) == 2
    assert os.getpid() not in client.run(os.getpid).values()
    assert model == api.train(table, restarts=2)
    assert folds == api.cross_validate(table, OPTIONS, folds=3, restarts=2)


def test_the_command_trains_on_a_cluster(client, tmp_path):
    arguments = "train", PENGUINS, "--restarts", 3, *QUICK, "-o"
    with get_task_stream(client) as stream:
        run(*arguments, tmp_path / "remote", "--dask", client.scheduler.address)
    run(*arguments, tmp_path / "local")
    assert len(stream.data) == 3
    assert (tmp_path / "remote").read_bytes() == (tmp_path / "local").read_bytes()


def test_a_workers_refusal_arrives_as_itself(client):
    with joblib.parallel_config(backend="dask"), pytest.raises(ValueError, match="Adelei"):
        api.train(api.read(PENGUINS), api.TrainOptions(class_weight={"Adelei": 2}), restarts=2)


def test_a_stop_keeps_the_restarts_that_have_finished(client):
    stop, finished = threading.Event(), []

    def stop_after_one(progress):
        if progress.score is not None:
            finished.append(progress.score)
            stop.set()

    with joblib.parallel_config(backend="dask"):
        model = api.train(api.read(PENGUINS), OPTIONS, restarts=200, progress=stop_after_one, stop=stop)
    assert model.point.score == max(finished) and len(finished) < 200
