"""The files in cluster/ and jobs/, against their schemas and the token rule. Nothing is launched."""

import json
import os
import re
import shlex
import subprocess
import tomllib
from importlib import resources
from pathlib import Path

import botocore.session
import jsonschema
import pytest
import yaml
from botocore.validate import ParamValidator
from packaging.requirements import Requirement
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.runtime_env import RuntimeEnv

ROOT = Path(__file__).parents[2]
STEPS = ["prepare", "train", "recommend"]
MANIFESTS = ["cluster/raycluster.yaml", *(f"jobs/{step}.rayjob.yaml" for step in STEPS)]
DEFINITIONS = sorted(
    str(path.relative_to(ROOT)) for folder in ("cluster", "jobs") for path in (ROOT / folder).iterdir()
)


def load(name):
    return yaml.safe_load((ROOT / name).read_text())


def cluster_spec(name):
    spec = load(name)["spec"]
    return spec.get("rayClusterSpec", spec)


def pods(spec):
    return [group["template"]["spec"] for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"])]


def entrypoint(step):
    return shlex.split(load(f"jobs/{step}.rayjob.yaml")["spec"]["entrypoint"])


def closed(schema):
    """Make a CRD's schema refuse unknown fields, as `kubectl apply` does."""
    if "properties" in schema and not schema.get("x-kubernetes-preserve-unknown-fields"):
        properties = {name: closed(child) for name, child in schema["properties"].items()}
        return {**schema, "properties": properties, "additionalProperties": False}
    if "items" in schema:
        return {**schema, "items": closed(schema["items"])}
    return schema


def check_runtime_env(fields):
    assert set(fields) <= RuntimeEnv.known_fields  # Ray would take any other key for a plugin's
    assert RuntimeEnv(**fields).env_vars() == fields["env_vars"]


@pytest.fixture
def aws():
    """The definition as the launcher sees it, with Ray's defaults filled in."""
    return prepare_config(load("cluster/aws.yaml"))


def test_aws_fits_the_launchers_schema(aws):
    schema = json.loads((resources.files("ray.autoscaler") / "ray-schema.json").read_text())
    assert list(jsonschema.Draft7Validator(schema).iter_errors(aws)) == []
    validate_config(aws)


def test_aws_nodes_are_valid_ec2_requests(aws):
    request = botocore.session.get_session().get_service_model("ec2").shape_for("RunInstancesRequest")
    for node in aws["available_node_types"].values():
        report = ParamValidator().validate({**node["node_config"], "MinCount": 1, "MaxCount": 1}, request)
        assert report.generate_report() == ""
        assert node["node_config"]["InstanceType"] in request.members["InstanceType"].enum


def test_aws_needs_a_token_and_keeps_the_dashboard_on_loopback(aws):
    assert aws["auth_mode"] == "token"
    assert re.findall(r"--dashboard-host=(\S+)", " ".join(aws["head_start_ray_commands"])) == ["127.0.0.1"]
    assert "security_group" not in aws["provider"]


def test_aws_installs_nothing_over_the_image(aws):
    assert aws["head_setup_commands"] == aws["worker_setup_commands"] == []


def test_aws_nodes_have_the_roles_that_the_template_creates(aws):
    created = [item["Properties"] for item in load("cluster/aws-roles.yaml")["Resources"].values()]
    used = {
        node["node_config"]["IamInstanceProfile"]["Name"] for node in aws["available_node_types"].values()
    }
    assert used == {item["InstanceProfileName"] for item in created if "InstanceProfileName" in item}
    assert f'"ec2:ResourceTag/ray-cluster-name": "{aws["cluster_name"]}"' in json.dumps(created)


@pytest.mark.parametrize("name", MANIFESTS)
def test_manifest_fits_kuberays_crd(name):
    folder = os.environ.get("GAEDIST_TEST_CRDS")
    if not folder:
        pytest.skip("set GAEDIST_TEST_CRDS to KubeRay's ray-operator/config/crd/bases")
    manifest = load(name)
    crd = yaml.safe_load((Path(folder) / f"ray.io_{manifest['kind'].lower()}s.yaml").read_text())["spec"]
    (version,) = (v for v in crd["versions"] if f"{crd['group']}/{v['name']}" == manifest["apiVersion"])
    validator = jsonschema.Draft4Validator(closed(version["schema"]["openAPIV3Schema"]))
    assert [f"{error.json_path}: {error.message}" for error in validator.iter_errors(manifest)] == []
    assert not validator.is_valid({**manifest, "spec": {**manifest["spec"], "misspelt": 1}})


def test_every_ray_manifest_is_checked():
    assert {name for name in DEFINITIONS if "apiVersion: ray.io" in (ROOT / name).read_text()} == {*MANIFESTS}


@pytest.mark.parametrize("name", MANIFESTS)
def test_kuberay_needs_a_token_and_stays_inside_kubernetes(name):
    spec = cluster_spec(name)
    assert spec["authOptions"] == {"mode": "token"}
    assert spec["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert not spec["headGroupSpec"].get("enableIngress")
    assert not any(pod.get("hostNetwork") for pod in pods(spec))


@pytest.mark.parametrize("name", MANIFESTS)
def test_pods_have_the_account_shared_memory_and_a_cache_on_disk(name):
    for pod in pods(cluster_spec(name)):
        assert pod["serviceAccountName"] == load("cluster/service-account.yaml")["metadata"]["name"]
        (container,) = pod["containers"]
        variables = {variable["name"]: variable["value"] for variable in container["env"]}
        volumes = {volume["name"]: volume["emptyDir"] for volume in pod["volumes"]}
        mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}
        assert mounted["/dev/shm"]["medium"] == "Memory"
        assert "medium" not in mounted[variables["GAEDIST_CACHE"]]
        disk = container["resources"]["requests"]["ephemeral-storage"]
        assert int(variables["GAEDIST_CACHE_GIB"]) < int(disk.removesuffix("Gi"))


def test_all_definitions_run_one_image_whose_ray_gaedist_accepts(aws):
    (version,) = re.findall(r"^ARG RAY_VERSION=(\S+)", (ROOT / "cluster/Dockerfile").read_text(), re.M)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (ray,) = (need for need in map(Requirement, project["dependencies"]) if need.name == "ray")
    assert version in ray.specifier
    for spec in map(cluster_spec, MANIFESTS):
        assert spec["rayVersion"] == version
        assert {pod["containers"][0]["image"] for pod in pods(spec)} == {aws["docker"]["image"]}


def test_the_environment_has_the_sampling_libraries_from_conda_forge():
    environment = load("cluster/environment.yml")
    assert environment["channels"] == ["conda-forge", "nodefaults"]
    assert {"pyg-lib", "pytorch_sparse"} <= {
        re.split("[<>=]", need)[0] for need in environment["dependencies"]
    }


@pytest.mark.parametrize("name", DEFINITIONS)
def test_no_definition_holds_a_secret_or_turns_the_token_off(name):
    text = (ROOT / name).read_text()
    assert not re.search(r"AWS_ACCESS_KEY_ID|AWS_SECRET_ACCESS_KEY|RAY_AUTH_TOKEN[=:,]|0\.0\.0\.0", text)
    assert set(re.findall(r"RAY_AUTH_MODE\W+(?:value\W+)?(\w+)", text)) <= {"token"}


@pytest.mark.parametrize("step", STEPS)
def test_rayjob_is_retried_on_a_cluster_of_its_own(step):
    spec = load(f"jobs/{step}.rayjob.yaml")["spec"]
    assert spec["backoffLimit"] > 0
    assert "clusterSelector" not in spec
    assert spec["shutdownAfterJobFinishes"]
    assert "\n" not in spec["entrypoint"]
    assert "--overwrite" not in entrypoint(step)  # a retry would start from nothing
    check_runtime_env(yaml.safe_load(spec["runtimeEnvYAML"]))


@pytest.mark.parametrize("step", STEPS)
def test_the_workers_of_a_step_fit_the_autoscalers_maximum(step, aws):
    words = entrypoint(step)
    workers = int(words[words.index("--workers") + 1])
    limit, resource = ("nvidia.com/gpu", "GPU") if "--gpu" in words else ("cpu", "CPU")
    for spec in map(cluster_spec, ["cluster/raycluster.yaml", f"jobs/{step}.rayjob.yaml"]):
        assert spec["enableInTreeAutoscaling"]
        assert workers <= sum(
            group["maxReplicas"] * int(pod["containers"][0]["resources"]["limits"].get(limit, 0))
            for group, pod in zip(spec["workerGroupSpecs"], pods(spec)[1:], strict=True)
        )
    nodes = aws["available_node_types"].values()
    assert workers <= sum(node["max_workers"] * node["resources"].get(resource, 0) for node in nodes)


def test_each_step_reads_from_s3_what_the_one_before_wrote():
    prepare, train, recommend = ([w for w in entrypoint(step) if w.startswith("s3://")] for step in STEPS)
    assert len(prepare) == len(train) == len(recommend) == 2
    assert (train[0], recommend[0]) == (prepare[1], train[1])


def test_the_runtime_env_is_valid_and_ships_the_package():
    fields = load("jobs/runtime-env.yaml")
    check_runtime_env(fields)
    assert [(ROOT / module / "__init__.py").is_file() for module in fields["py_modules"]] == [True]


@pytest.fixture
def submit(tmp_path):
    """Run jobs/submit.sh against a stand-in for `ray` that records its arguments, and fails at first."""
    calls = tmp_path / "calls"
    calls.touch()
    ray = tmp_path / "ray"
    ray.write_text('#!/bin/sh\necho "$@" >> "$CALLS"\n[ "$(wc -l < "$CALLS")" -gt "$FAILURES" ]\n')
    ray.chmod(0o755)

    def run(*arguments, failures=0):
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CALLS": str(calls), "FAILURES": str(failures)}
        done = subprocess.run([ROOT / "jobs/submit.sh", *arguments], env=env, capture_output=True)
        return done.returncode, calls.read_text().splitlines()

    return run


@pytest.mark.parametrize("step", STEPS)
def test_submit_runs_the_same_command_as_the_rayjob(step, submit):
    status, (call,) = submit(step, "s3://my-bucket/gaedist/")
    assert status == 0
    assert call.partition(" -- ")[2].split() == entrypoint(step)


@pytest.mark.parametrize(("failures", "status", "attempts"), [(2, 0, 3), (9, 1, 4)])
def test_submit_repeats_a_failed_job_a_few_times(failures, status, attempts, submit):
    found, calls = submit("train", "s3://bucket", failures=failures)
    assert (found, calls) == (status, [calls[0]] * attempts)


@pytest.mark.parametrize("arguments", [(), ("train",), ("train", "data"), ("tune", "s3://bucket")])
def test_submit_refuses_bad_arguments(arguments, submit):
    assert submit(*arguments) == (2, [])
