import importlib
import inspect
import io
import os
import shutil
import subprocess
import sysconfig

import hypothesis
import pytest
import schemathesis
from schemathesis.specs.openapi.checks import positive_data_acceptance

import lookalike
from lookalike.inputs import FilePath, Progress
from lookalike.upkeep import UpkeepCalls

GENERATOR = shutil.which("openapi-python-client", path=sysconfig.get_path("scripts"))
CUP = {"id": "coffee"}


@pytest.fixture
def description(http):
    return http.get("/openapi.json").json()


def test_it_has_every_call_that_a_server_has_with_all_its_options(description):
    names = {name for name in dir(lookalike.Database) if name[0] != "_"} - set(dir(UpkeepCalls))
    assert set(description["paths"]) == {"/thumbnail", *(f"/v1/{name}" for name in names)}
    for name in names:
        request = description["components"]["schemas"][f"{name.title().replace('_', '')}Request"]
        _, *parameters = inspect.signature(getattr(lookalike.Database, name)).parameters.values()
        offered = {one.name for one in parameters if one.annotation not in (FilePath | None, Progress | None)}
        assert set(request["properties"]) - {"thumbnail"} == offered, name


def test_every_field_of_a_result_has_a_type(description):
    schemas = description["components"]["schemas"]
    untyped = {
        f"{name}.{field}" for name in schemas for field, one in schemas[name]["properties"].items() if not one
    }
    # Three hold any metadata value, and the last has the shape that its request asks for.
    assert untyped == {"Facet.min", "Facet.max", "ValueCount.value", "VectorsReply.result"}


def validated(http, case, **options):
    headers = {"authorization": http.headers["authorization"]}
    proxies = {"http": None}  # None from the environment.
    return case.call_and_validate(base_url=str(http.base_url), headers=headers, proxies=proxies, **options)


def test_real_replies_fit_it(http, description, local, photos):
    local.upsert(photos / "coffee.jpg", id="copy", metadata={"price": 2, "kind": "cup"})
    local.update_metadata("chelsea", {"kind": "cat"})
    schema = schemathesis.openapi.from_dict(description)
    drawn = {"crop": "1:1", "mask": True, "palette": 2, "collage": "90x60", "format": "png", "long_side": 40}
    for name, body in {
        "search": {"examples": [CUP, {"id": "astronaut"}], **drawn},
        "search_many": {"examples": [CUP, {"id": "nobody"}]},
        "match": {"picture": CUP},
        "leaks": {"first": "price = 2", "second": "not price = 2"},
        "crop": {"picture": CUP, "shape": "1:9", "pad": True},
        "mask": {"picture": {"id": "astronaut"}, "outputs": ["cutout"]},
        "collage": {"pictures": [CUP, CUP]},
        "saliency": {"picture": {"id": "astronaut"}, "format": "avif"},
        "palette": {"picture": CUP},
        "evaluate": {
            "same": "kind",
            "queries": [[CUP, "cup"], [{"vectors": local.vectors("rocket")}, "cup"]],
        },
        "tune": {"weights": "color"},
        "facets": {"fields": ["price", "orientation"]},
        "upsert_many": {"ids": ["a"]},
        "vectors": {"id": ["coffee", "copy"], "feature": "content"},
        **dict.fromkeys(("get", "update_metadata"), CUP),
        **{name: {} for name in ("duplicates", "records", "info", "collections")},
    }.items():
        case = schema[f"/v1/{name}"]["POST"].Case(body=body, media_type="application/json")
        assert validated(http, case).status_code == 200, name


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
def test_generated_requests_get_the_replies_that_it_describes(http, description, mode):
    # These download large models.
    del description["components"]["schemas"]["SearchRequest"]["properties"]["relations"]
    del description["components"]["schemas"]["SearchForm"]["properties"]["relations"]
    schema = schemathesis.openapi.from_dict(description).exclude(operation_id=["tag", "relations"])
    for operation in (result.ok() for result in schema.get_all_operations()):

        @hypothesis.settings(max_examples=4, suppress_health_check=list(hypothesis.HealthCheck))
        @hypothesis.given(operation.as_strategy(mode))
        def check(case):
            # A schema can't say which text is a filter or a picture, so requests that fit it may be refused.
            validated(http, case, excluded_checks=[positive_data_acceptance])

        check()


@pytest.mark.skipif(not GENERATOR, reason="needs openapi-python-client, which `make test` installs")
def test_a_stock_generator_makes_a_working_client(http, photos, tmp_path, monkeypatch):
    (tmp_path / "openapi.json").write_bytes(http.get("/openapi.json").content)
    command = [GENERATOR, "generate", "--path", "openapi.json", "--output-path", "made", "--meta", "none"]
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])  # It formats with ruff.
    subprocess.run([*command, "--fail-on-warning"], cwd=tmp_path, check=True, env=os.environ | {"PATH": path})
    monkeypatch.syspath_prepend(tmp_path)
    made, models, types = (importlib.import_module(f"made{name}") for name in ("", ".models", ".types"))
    key = http.headers["authorization"].split()[1]
    client = made.AuthenticatedClient(str(http.base_url), token=key, httpx_args={"trust_env": False})

    def call(name, body):
        return importlib.import_module(f"made.api.default.{name}").sync(client=client, body=body)

    def rocket():
        return types.File(io.BytesIO((photos / "rocket.jpg").read_bytes()), "rocket.jpg", "image/jpeg")

    assert call("upsert", models.UpsertForm(picture=rocket(), id="new", keep_image=True)).result == "new"
    changes = models.UpdateMetadataRequest.from_dict({"id": "new", "set": {"price": 25.48}})
    assert call("update_metadata", changes).metadata["price"] == 25.48
    [hit] = call("search", models.SearchForm(examples=[rocket()], where="price > 20")).hits
    assert (hit.id, hit.metadata["price"], http.get(hit.thumbnail).status_code) == ("new", 25.48, 200)
    examples = [models.Example(id="motorcycle_left"), models.Example(id="nobody")]
    found, failed = call("search_many", models.SearchManyRequest(examples, k=1)).result
    assert (found.hits[0].id, failed.error.code) == ("motorcycle_right", 5)
    assert call("get", models.GetRequest("nobody")).error.code == 5
    assert call("delete", models.DeleteRequest(ids=["new"])).result == 1
