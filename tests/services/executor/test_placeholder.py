from trimtab_executor.placeholder import manifest


def test_a_placeholder_has_the_pods_size_and_rank_but_no_labels_volumes_or_secrets():
    size = {"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "4"}}}
    container = size | {"env": [{"name": "TOKEN"}], "volumeMounts": [{"name": "scratch"}]}
    pending = {
        "metadata": {"name": "big", "uid": "1", "labels": {"app": "big"}},
        "spec": {
            "containers": [container],
            "initContainers": [container | {"restartPolicy": "Always"}],
            "priorityClassName": "high",
            "volumes": [{"name": "scratch", "ephemeral": {}}],
        },
    }
    made = manifest(pending, "held")
    assert made["metadata"]["labels"] == {"trimtab.io/placeholder": "1"}
    assert made["spec"] == {
        "containers": [size],
        "initContainers": [size | {"restartPolicy": "Always"}],
        "priorityClassName": "high",
        "automountServiceAccountToken": False,
        "schedulingGates": [{"name": "trimtab.io/placeholder"}],
    }
