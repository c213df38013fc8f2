"""The commands that the console shows. Each names this server's store and folders, so it works from any folder."""

import shlex
from pathlib import Path

from terret.policy.plugins.loading import loaded_folder
from terret.server.proxy import Proxy


def commands_for(proxy: Proxy) -> dict[str, str]:
    settings = proxy.settings
    folders = ["--policies", str(settings.policies.absolute()), "--skills", str(settings.skills.absolute())]
    return {
        "init": shlex.join(["terret", "init", *folders]),
        "evolve": shlex.join(["terret", "evolve", "--out", "evolved", *shared_flags(proxy)]),
        "review": shlex.join(["terret", "review", "--out", "reviewed", *shared_flags(proxy)]),
    }


def shared_flags(proxy: Proxy) -> list[str]:
    """A folder that does not exist is left out, since commands that read one would refuse it."""
    store = ["--store", proxy.recorder.address.without_secrets] if proxy.recorder else []
    folders = {"--policies": proxy.settings.policies, "--skills": proxy.settings.skills, "--plugins": loaded_folder()}
    existing = {flag: Path(folder) for flag, folder in folders.items() if folder and Path(folder).is_dir()}
    return store + [word for flag, folder in existing.items() for word in (flag, str(folder.absolute()))]
