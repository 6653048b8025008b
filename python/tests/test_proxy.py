"""NVIDIA's client of the Open Inference Protocol, through `silentwood proxy`."""

import numpy as np
import pytest
import tritonclient.http as triton
from numpy.testing import assert_allclose
from programs import CASE, assert_outputs, case, listening
from tritonclient.utils import InferenceServerException


@pytest.fixture(scope="module")
def proxy():
    serve = ["serve", CASE / "model.json", "--name=loans", "--explain=shap"]
    with listening(*serve) as server, listening("proxy", "--server", server.address) as proxy:
        yield triton.InferenceServerClient(proxy.address)


def inputs(proxy, rows, is_binary=True):
    tensors = []
    for column in proxy.get_model_metadata("loans")["inputs"]:
        cells = rows[column["name"]].to_numpy(object if column["datatype"] == "BYTES" else float)
        tensors.append(triton.InferInput(column["name"], [len(rows)], column["datatype"]))
        tensors[-1].set_data_from_numpy(cells, binary_data=is_binary)
    return tensors


@pytest.mark.parametrize("is_binary", [True, False])
def test_text_categories_and_missing_cells_give_the_librarys_scores(proxy, is_binary):
    assert proxy.is_server_live() and proxy.get_server_metadata()["name"] == "silentwood"
    rows, expected = case()
    outputs = [triton.InferRequestedOutput(name, is_binary) for name in expected]
    answer = proxy.infer("loans", inputs(proxy, rows, is_binary), outputs=outputs, request_id="7")
    found = {name: answer.as_numpy(name) for name in expected}
    assert_outputs(found | {"label": found["label"].astype(int)}, expected)
    assert answer.get_response()["id"] == "7"


def test_contributions_add_up_and_name_the_reasons(proxy):
    rows, expected = (table[:3] for table in case())
    answer = proxy.infer(
        "loans", inputs(proxy, rows), parameters={"contributions": True, "reasons": 1}
    )
    listed = [output["name"] for output in proxy.get_model_metadata("loans")["outputs"]]
    assert [output["name"] for output in answer.get_response()["outputs"]] == [*listed, "reason_1"]
    parts = np.array([answer.as_numpy(f"contribution_0_{name}") for name in rows])
    assert_allclose(
        parts.sum(axis=0) + answer.as_numpy("baseline_0"), expected["margin_0"], atol=1e-4
    )
    strongest = (parts * (2 * expected["label"].to_numpy() - 1)).argmax(axis=0)
    assert [name.decode() for name in answer.as_numpy("reason_1")] == list(rows.columns[strongest])


def test_an_error_names_the_column(proxy):
    with pytest.raises(InferenceServerException, match='column "colour"'):
        proxy.infer("loans", inputs(proxy, case()[0][:1].assign(colour="mauve")))
