"""Copies of the working tree, as someone who clones the project would have it."""

import os
import shutil
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


def copy_files(copy):
    """All that git does not ignore. Returns their names."""
    listing = ["git", "-c", f"safe.directory={CHECKOUT}", "ls-files", "-co", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=CHECKOUT, text=True).splitlines()
    names = [name for name in names if os.path.lexists(CHECKOUT / name)]
    for name in names:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, copy / name, follow_symlinks=False)
    return names


def repository(copy):
    copy_files(copy)
    git = ["git", "-C", copy, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Copy", "--no-gpg-sign"]):
        subprocess.run([*git, *arguments], check=True)
    return copy
