"""Scripts as the kernel and a shell need them, whichever editor saved them."""

from codecs import BOM_UTF8

from roost.model import limits, typography
from roost.model.errors import InputError, RoostError
from roost.model.units import format_size


def clean_script(data: bytes, file: str) -> bytes:
    if len(data) > limits.SCRIPT_BYTES:
        raise RoostError(f"{file} is larger than the limit for scripts, {format_size(limits.SCRIPT_BYTES)}")
    check_interpreter(data := as_unix(data), file)
    return data


def as_unix(data: bytes) -> bytes:
    """Without byte order marks, carriage returns and a final Ctrl-Z. One with a binary payload keeps the last two."""
    data = data.removeprefix(BOM_UTF8).removeprefix(BOM_UTF8)
    if b"\0" in data:
        return data
    data = data.removesuffix(b"\x1a").replace(b"\r\r\n", b"\n")
    return data.replace(b"\r\n" if b"\n" in data else b"\r", b"\n")


def check_interpreter(script: bytes, file: str) -> None:
    """Refuses a #! line that only looks like one."""
    first = script[:256].partition(b"\n")[0]
    looks_so = not first.isascii() and typography.as_seen(first).lstrip().startswith(b"#!")
    if looks_so and (cause := typography.oddity(first.decode(errors="replace"))):
        raise InputError(file, 1, f"this #! line cannot work, as {cause}")


#: Defines the shell function `_clean FILE`, which mends the line ends of a program that a job has among its inputs.
CLEAN_IN_SHELL = """_clean() {
    { IFS= read -r _line <"$1"; } 2>/dev/null
    case $_line in
    *"\r" | "\ufeff"*) LC_ALL=C grep -qI '' "$1" && LC_ALL=C sed -i '1s/^\ufeff//; s/\r$//' "$1" ;;
    esac
}
"""
