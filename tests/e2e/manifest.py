"""The DaemonSet of packaging/kubernetes."""

from pathlib import Path

import yaml

PATH = Path(__file__).parents[2] / "packaging/kubernetes/daemonset.yaml"


def pod():
    """The pod that it makes on each node."""
    [daemon_set] = (each for each in yaml.safe_load_all(PATH.read_text())
                    if each["kind"] == "DaemonSet")
    template = daemon_set["spec"]["template"]
    return {"apiVersion": "v1", "kind": "Pod", "spec": template["spec"],
            "metadata": {**daemon_set["metadata"], **template["metadata"]}}
