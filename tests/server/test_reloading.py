"""Guards are never off by accident, and go when they are meant to."""

import asyncio
import shutil

import pytest
from click.testing import CliRunner

from terret.cli.main import main
from terret.server.file_stamps import skill_stamps
from terret.server.reloading import Watcher
from tests.support.shop import ASK, TOO_LARGE, guard, note

GUARD = guard()


async def denied(rig):
    rig.upstream.script(TOO_LARGE)
    return not (await rig.ask(ASK)).calls


@pytest.mark.parametrize("command", ["serve", "check", "test", "explain", "replay", "report", "evolve", "review"])
@pytest.mark.parametrize("folder", ["policies", "skills"])
def test_a_named_folder_that_is_not_there_stops_the_command(tmp_path, command, folder):
    missing = str(tmp_path / "misspelt")
    result = CliRunner().invoke(main, [command, f"--{folder}", missing])
    assert (result.exit_code, f"no folder {missing} (--{folder})" in result.output) == (1, True)


def test_a_variable_names_a_folder_too_and_init_makes_it(tmp_path):
    variables = {"TERRET_POLICIES": str(tmp_path / "a"), "TERRET_SKILLS": str(tmp_path / "b")}
    assert [CliRunner().invoke(main, [name], env=variables).exit_code for name in ("check", "init", "check")] == [
        1,
        0,
        0,
    ]


@pytest.mark.parametrize(
    "half",
    [None, "version: 1\n", guard("check").replace("refund-limit", "other")],
    ids=["deleted", "emptied", "replaced"],
)
async def test_a_guard_is_lifted_only_once_the_folder_is_still(rig, half):
    rig.save("policies/shop.yaml", GUARD)
    file, loaded = rig.folder / "policies/shop.yaml", rig.proxy.loaded
    file.write_text(half) if half else file.unlink()
    loaded.reload_policies(still=False)
    assert await denied(rig)
    (rig.folder / "policies/late.yaml").write_text("version: 1\n")
    loaded.reload_policies(still=True)  # the watcher had not yet heard of that file
    assert await denied(rig)
    loaded.reload_policies(still=True)
    assert not loaded.snapshot.denies


async def test_an_edit_that_takes_nothing_away_applies_at_once(rig):
    rig.save("policies/shop.yaml", GUARD.replace("10000", "1000000"))
    (rig.folder / "policies/shop.yaml").write_text(GUARD)
    (rig.folder / "policies/more.yaml").write_text(note("In cents."))
    rig.proxy.loaded.reload_policies(still=False)
    assert await denied(rig)


async def test_a_folder_that_goes_away_keeps_its_guards_and_raises_the_alarm(rig):
    rig.save("policies/shop.yaml", GUARD)
    shutil.rmtree(rig.folder / "policies")
    rig.proxy.loaded.reload_policies()
    assert (await denied(rig), await rig.metric("reload_failing")) == (True, 1)
    rig.save("policies/other.yaml", "version: 1\n")
    assert (await denied(rig), await rig.metric("reload_failing")) == (False, 0)


async def test_the_watcher_lets_a_deliberate_removal_take_effect(rig, monkeypatch):
    monkeypatch.setattr("terret.server.reloading._STILL_SECONDS", 0)
    rig.save("policies/shop.yaml", GUARD)
    (rig.folder / "policies/shop.yaml").unlink()
    watcher = Watcher(rig.proxy.loaded, rig.folder / "policies", rig.folder / "skills")
    watcher.start()
    try:
        async with asyncio.timeout(30):
            while await denied(rig):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
    finally:
        watcher.stop()


def test_the_watcher_follows_only_the_links_that_the_skills_loader_does(tmp_path):
    skills, outside = tmp_path / "skills", tmp_path / "outside"
    missing = skill_stamps(skills)
    for name in ("skills/refund/SKILL.md", "skills/refund/references/fees.md", "outside/other.md"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("Refund it.")
    (skills / "refund/disk").symlink_to(outside)
    own = {str(skills / "refund/SKILL.md"), str(skills / "refund/references/fees.md")}
    assert set(skill_stamps(skills)) == own != set(missing)
    (skills / "team").symlink_to(outside)
    assert set(skill_stamps(skills)) == own | {str(skills / "team/other.md")}
