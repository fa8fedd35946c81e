import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import icbench
from icbench._installation import program_path
from icbench._process import Outcome


def test_run_returns_what_it_saves(tiny):
    tags = {"note": "--help, a=b\n$(x) é"}
    result = icbench.run(batch_size=2, profile=True, tags=tags, **tiny)
    assert (result["config"]["batch_size"], result["tags"]) == (2, tags)
    assert result["profile"]
    assert [json.loads(file.read_text("utf-8")) for file in Path("results/runs").iterdir()] == [result]


def test_output_is_a_file_a_folder_or_nowhere(tiny):
    for output in ["-one.json", Path("many"), Path("many"), "-"]:
        assert icbench.run(output=output, **tiny)["status"] == "complete"
    assert sorted(file.name for file in Path().glob("[!.]*")) == ["-one.json", "many"]
    assert [len(icbench.load(place)) for place in ["-one.json", Path("many")]] == [1, 2]


def test_false_overrides_a_stored_run_and_a_variable(tiny, monkeypatch):
    icbench.run(prefetch=True, output="earlier.json", **tiny)
    monkeypatch.setenv("ICBENCH_PROFILE", "true")
    assert not icbench.run(from_="earlier.json", prefetch=False)["config"]["prefetch"]
    assert not icbench.run(profile=False, **tiny)["profile"]


@pytest.mark.parametrize(
    ("settings", "kind", "message"),
    [
        ({"threads": -1}, icbench.UsageError, "^--threads"),
        ({"treads": 1}, icbench.UsageError, "(?s)--treads.*--threads"),
        ({"model": "--missing.onnx"}, icbench.RunError, "--missing.onnx"),
    ],
)
def test_an_error_has_its_kind_and_message(settings, kind, message):
    with pytest.raises(kind, match=message) as raised:
        icbench.run(**settings)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@pytest.mark.parametrize("config", [{"architecture": "edgenext_xx_small"}, {"model_type": "swin"}])
def test_a_network_that_is_not_built_in_points_to_export_torch(config):
    Path("config.json").write_text(json.dumps(config))
    Path("model.safetensors").touch()
    with pytest.raises(icbench.RunError, match="(?s)not a built-in network.*icbench.export_torch"):
        icbench.run(weights=".")


def test_wrong_answers_raise_and_carry_the_result(tiny):
    # Pixels this large overflow, so that no score is a number.
    with pytest.raises(icbench.CheckError) as raised:
        icbench.run(model="resnet18", std=1e-38, **{**tiny, "multiplier": None})
    assert raised.value.result["status"] == "failed"
    assert str(raised.value) == raised.value.result["error"]


def test_the_program_s_warnings_point_at_the_caller(tiny, monkeypatch):
    monkeypatch.setenv("ICBENCH_TREADS", "1")
    with pytest.warns(icbench.BenchmarkWarning) as caught:
        icbench.run(**tiny)
    assert str(caught[0].message) == "ICBENCH_TREADS is no setting, and has no effect"
    assert caught[0].filename == __file__


def test_versus_ranks_the_items_of_a_list(tiny):
    # No two runs are a thousand times apart, and one round settles nothing.
    settings = {**tiny, "layout": ["nhwc", "nchw"], "budget": 0.01, "threshold": 1e5, "allow_missing": False}
    ranking = icbench.versus(**settings, check=True)["ranking"]
    assert sorted(("nhwc" in rival["key"], rival["is_base"]) for rival in ranking) == [(False, False), (True, True)]
    with pytest.raises(icbench.CheckError) as raised:
        icbench.versus(**settings, fail_on_inconclusive=True)
    assert len(raised.value.result["ranking"]) == 2


def test_a_slower_rival_raises_only_in_a_gate(monkeypatch):
    document = {"points": [{"verdict": "regression", "alarm": True}]}
    monkeypatch.setattr("icbench._commands.call", lambda _: Outcome(document, [], icbench.CheckError("slower")))
    assert icbench.versus() == document
    with pytest.raises(icbench.CheckError, match="slower"):
        icbench.versus(check=True)


def test_versus_has_no_other_format():
    with pytest.raises(icbench.UsageError, match="format: versus returns the JSON"):
        icbench.versus(threads=[1, 2], format="markdown")


def test_a_rival_that_does_not_work_raises():
    Path("broken.onnx").write_text("no model")
    subprocess.run([program_path(), "export-model", "--resolution=32", "--output=sound.onnx"], check=True)
    with pytest.raises(icbench.CheckError) as raised:
        icbench.versus(model=["sound.onnx", "broken.onnx"], tuning="none", budget=0.01)
    assert raised.value.result["points"][0]["verdict"] == "failed"


def test_pandas_takes_the_rows_with_their_types(tiny):
    first = icbench.run(tags={"commit": "0012", "note": "=1+1\n"}, **tiny)
    icbench.run(batch_size=2, **tiny)
    with pytest.raises(icbench.RunError):
        icbench.run(model="missing.onnx")
    with pytest.warns(icbench.BenchmarkWarning, match="failed"):
        frame = pd.DataFrame(icbench.load()).sort_values("batch_size")
    assert frame.select_dtypes("integer").columns.isin(["batch_size", "threads", "resolution", "cores"]).sum() == 4
    assert frame["multiplier"].tolist() == [0.25, 0.25]
    row = frame.iloc[0]
    assert row["predict_ms"] == first["timing"]["predict"]["median_ms"]
    assert (row["tags.commit"], row["tags.note"]) == ("0012", "=1+1\n")
    assert frame["tags.commit"].isna().tolist() == [False, True]
    subprocess.run([program_path(), "export", "results/runs", "--output=runs.csv"], check=True)
    assert pd.read_csv("runs.csv").columns.tolist() == frame.columns.tolist()


def test_a_folder_without_results_is_an_error():
    os.mkdir("empty")
    with pytest.raises(icbench.RunError, match="empty"):
        icbench.load("empty")


def test_no_runtime_is_imported_so_none_reports_to_its_makers(tiny):
    code = f"import icbench, sys; icbench.run(**{tiny}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-W", "ignore", "-c", code], text=True).split()
    assert "icbench" in modules
    assert not {"ai_edge_litert", "numpy", "onnxruntime", "openvino", "torch"} & set(modules)
