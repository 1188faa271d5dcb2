"""The work that a policy's profiles ask for: each enabled plugin, within its profile's evictor."""

from collections.abc import Iterator
from dataclasses import replace

from trimtab.base.errors import BadInputError
from trimtab_app.descheduler import renew_plugins, repair_plugins, utilization_plugins
from trimtab_app.descheduler.evictor import DefaultEvictor
from trimtab_app.descheduler.fields import did_you_mean, quoted, read
from trimtab_app.descheduler.plugin import LostRestrictionError, Note, Plugin, Values, Work
from trimtab_app.descheduler.policy import Policy, Profile

_EVICTOR = DefaultEvictor.__name__
_PLUGINS: dict[str, type[Plugin]] = {
    plugin.__name__: plugin
    for plugin in (
        repair_plugins.RemoveDuplicates,
        repair_plugins.RemovePodsViolatingInterPodAntiAffinity,
        repair_plugins.RemovePodsViolatingNodeAffinity,
        repair_plugins.RemovePodsViolatingNodeTaints,
        repair_plugins.RemovePodsViolatingTopologySpreadConstraint,
        renew_plugins.PodLifeTime,
        renew_plugins.RemoveFailedPods,
        renew_plugins.RemovePodsHavingTooManyRestarts,
        utilization_plugins.HighNodeUtilization,
        utilization_plugins.LowNodeUtilization,
    )
}


def work_of(policy: Policy, note: Note) -> list[Work]:
    works: list[Work] = []
    for number, profile in enumerate(policy.profiles):
        name = quoted(profile.name) if profile.name else number
        prefix = f"Profile {name}, " if len(policy.profiles) > 1 else ""
        works += _ProfileReader(profile, prefix, note).works()
    return works


class _ProfileReader:
    def __init__(self, profile: Profile, prefix: str, note: Note) -> None:
        self._profile, self._prefix, self._note = profile, prefix, note
        self._arguments: dict[str, Values] = {}
        for config in profile.plugin_config:
            if config.name in self._arguments:
                raise self._error(config.name, "it is in pluginConfig twice. Keep one")
            self._arguments[config.name] = config.args

    def works(self) -> list[Work]:
        self._check_other_plugins()
        evictor = read(DefaultEvictor, self._arguments.get(_EVICTOR, {}), self._where(_EVICTOR))
        shared = evictor.conditions(self._noter(_EVICTOR))
        works = []
        for name in self._enabled():
            plugin = read(_PLUGINS[name], self._arguments[name], self._where(name))
            try:
                work = plugin.work(self._noter(name))
            except LostRestrictionError as error:
                raise self._error(name, str(error)) from error
            if work is None:
                continue
            work = replace(work, conditions=_both(shared, work.conditions))
            works += (
                renew_plugins.with_bare_pods(work) if evictor.frees_failed_bare_pods else [work]
            )
        return works

    def _enabled(self) -> Iterator[str]:
        """The plugins that evict, and that Trimtab knows."""
        points = self._profile.plugins
        never_runs = "so descheduler runs nothing of this profile"
        for point, plugins in (("deschedule", points.deschedule), ("balance", points.balance)):
            for name in dict.fromkeys(plugins.enabled):
                if name not in self._arguments:
                    hint = "" if name in _PLUGINS else did_you_mean(name, _PLUGINS)
                    cure = f"{hint}Add it there, or remove it"
                    raise self._error(name, f"it is not in pluginConfig, {never_runs}. {cure}")
                if name == _EVICTOR:
                    raise self._error(name, f"it is under {point}, {never_runs}. Remove it there")
                if name not in _PLUGINS:
                    self._refuse_misspelling(name)
                    self._noter(name)("it has no equal, as Trimtab does not know this plugin")
                elif (right := _PLUGINS[name].extension_point) != point:
                    cure = f"Move it to plugins.{right}"
                    raise self._error(name, f"it is under {point}, {never_runs}. {cure}")
                elif name in plugins.disabled or "*" in plugins.disabled:
                    self._noter(name)("it is left out, since it is also listed as disabled")
                else:
                    yield name

    def _check_other_plugins(self) -> None:
        points = self._profile.plugins
        for filters in (points.filter, points.preevictionfilter):
            for name in filters.enabled:
                if name != _EVICTOR:
                    cure = "Say the same with a labelSelector, and remove it"
                    raise self._error(name, f"this filter has no equal, and protects pods. {cure}")
            if _EVICTOR in filters.disabled:
                self._noter(_EVICTOR)("it holds though it is listed as disabled, as in descheduler")
        sorters = points.presort.enabled + points.sort.enabled
        for name in sorters:
            self._noter(name)("Trimtab chooses its own order, so it has no plugins that sort")
        in_use = {_EVICTOR, *points.deschedule.enabled, *points.balance.enabled, *sorters}
        for name in self._arguments:
            if name in in_use:
                continue
            if name not in _PLUGINS:
                hint = did_you_mean(name, [_EVICTOR, *_PLUGINS])
                problem = "Trimtab does not know this plugin, which may protect pods"
                raise self._error(name, f"{problem}. {hint}Correct or remove it")
            self._noter(name)("it is left out, since it is configured but not enabled")

    def _refuse_misspelling(self, name: str) -> None:
        if hint := did_you_mean(name, [_EVICTOR, *_PLUGINS]):
            raise self._error(name, f"there is no such plugin. {hint}Correct or remove it")

    def _where(self, plugin: str) -> str:
        return self._prefix + (plugin[:70] if plugin.isalnum() else quoted(plugin))

    def _noter(self, plugin: str) -> Note:
        return lambda text: self._note(f"{self._where(plugin)}: {text}")

    def _error(self, plugin: str, text: str) -> BadInputError:
        return BadInputError(f"{self._where(plugin)}: {text}.")


def _both(of_evictor: Values, of_plugin: Values) -> Values:
    """Only these two selectors can be in both."""
    both = of_evictor | of_plugin
    for key in ("pod_selector", "node_selector"):
        selectors = (of_evictor.get(key), of_plugin.get(key))
        both[key] = ",".join(dict.fromkeys(filter(None, selectors)))
    return both
