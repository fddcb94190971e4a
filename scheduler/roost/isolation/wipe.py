"""Removes what a pool account has on this host. All is done as that account, so NFS may squash root."""

import os
import subprocess
from collections.abc import Sequence

from roost.isolation import keyrings
from roost.isolation.accounts import Account
from roost.isolation.volume import SYSTEM_PATH
from roost.model.errors import RoostError

TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm", "/dev/mqueue", "/run/lock")

#: $1 and $2 are its own folders, and the rest those that it has in common with others. No tool here follows a link
#: that it meets. Other workers may be emptying the same shared folders, so only what is left in the end counts.
_SCRIPT = r"""
home=$1 scratch=$2 me=$(id -u); shift 2
crontab -r
atrm $(atq | cut -f1)
kill -KILL -1
ipcrm --all
left() {
    crontab -l >/dev/null && echo "its crontab"
    for own in "$home" "$scratch"; do
        case $(stat -L "$own" 2>&1 >/dev/null) in
        "" | *": No such file or directory" | *": Not a directory" | *": Permission denied") ;;
        *) echo "$own" ;;  # Such as a stale NFS mount.
        esac
        [ -O "$own" ] && { find -H "$own" -mindepth 1 -print -quit || echo "$own"; }
    done
    for folder; do find -H "$folder" -xdev -mindepth 1 -user "$me" -prune ! \( -type d -empty \) -print -quit; done
}
# A link that the account could have made is not its folder.
for own in "$home" "$scratch"; do
    [ -L "$own" ] && [ -w "${own%/*}/" ] && { rm -f "$own" || { echo "$own"; exit 1; }; }
done
for _ in 1 2 3; do
    for own in "$home" "$scratch"; do
        [ -O "$own" ] && { chmod 00700 "$own"; chmod -R u+rwX "$own"; find -H "$own" -xdev -mindepth 1 -delete; }
    done
    for folder; do
        find -H "$folder" -xdev -mindepth 1 -user "$me" -prune -type d -exec chmod -R u+rwX,go= {} +
        find -H "$folder" -xdev -mindepth 1 -user "$me" -prune -exec rm -rf --one-file-system {} +
    done
    [ -z "$(left "$@")" ] && exit 0
done
left "$@"
exit 1
"""


def wipe(account: Account, scratch: str, common: Sequence[str]) -> None:
    """Ends its processes and timed commands, empties its keyrings and folders, and deletes what it owns in `common`."""
    done = subprocess.run(
        [
            "sh",
            "-c",
            _SCRIPT,
            "wipe",
            os.path.normpath(account.home),
            scratch,
            *filter(os.path.isdir, common),
        ],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={"PATH": SYSTEM_PATH},
        user=account.uid,
        group=account.gid,
        extra_groups=account.groups,
        preexec_fn=keyrings.empty_own,  # It runs as the account, and takes no lock.
        check=False,
    )
    if done.returncode:
        left = os.fsdecode(done.stdout).partition("\n")[0][:200]
        raise RoostError(f"cannot remove {left!r}" if left else "the wipe was interrupted")
