"""Builds descheduler's policies for tests."""

from trimtab_app.descheduler.translate import translate

BALANCE = (
    *("RemoveDuplicates", "RemovePodsViolatingTopologySpreadConstraint"),
    *("LowNodeUtilization", "HighNodeUtilization"),
)
LOCAL = {"protect": ["with-local-storage"]}


def profile(name="main", **arguments):
    """Each keyword is a plugin, which is enabled where it belongs."""
    evicting = [plugin for plugin in arguments if plugin != "DefaultEvictor"]
    return {
        "name": name,
        "pluginConfig": [{"name": plugin, "args": args} for plugin, args in arguments.items()],
        "plugins": {
            "balance": {"enabled": [plugin for plugin in evicting if plugin in BALANCE]},
            "deschedule": {"enabled": [plugin for plugin in evicting if plugin not in BALANCE]},
        },
    }


def policy(*profiles, **fields):
    head = {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy"}
    return {**head, "profiles": list(profiles), **fields}


def low(target, **more):
    return {"thresholds": dict.fromkeys(target, 5), "targetThresholds": target, **more}


def imported(*documents):
    """The settings, and the notes as one text."""
    settings, notes = translate(list(documents), "the file")
    return settings, "\n".join(notes)
