"""`repair`, against the real scheduler and controllers."""

from tests.support.world import spread


async def test_a_spread_is_mended_with_no_dip_and_then_left_alone(scene):
    soft = spread("web", whenUnsatisfiable="ScheduleAnyway")
    await scene.app("web", ["n1", "n1", "n2"], pod=soft)
    async with scene.witness(web=3) as endpoints:
        result = await scene.trimtab("run", "--once", "--apply", "--strategy", "repair")
    assert (result.code, endpoints.dips) == (0, {})
    await scene.ends_up(web=["n1", "n2", "n3"])
    again = await scene.trimtab("plan", "--strategy", "repair")
    assert "No pod is left that breaks a rule" in again.out
