"""The script that starts a job's program, as gLite's job wrapper did. Users' text reaches it only in variables."""

import re
from functools import cache

from roost.dialects.jdl.checks import is_well_quoted
from roost.dialects.jdl.document import STATE_FILE, Job, Steps
from roost.model.scripts import CLEAN_IN_SHELL

#: The exit codes of a job whose prologue, or whose epilogue, has failed.
PROLOGUE_FAILED, EPILOGUE_FAILED = 121, 122

_START = r"""export -n ${!_JDL_@}
_arguments=$1
set --
_fail() { echo "roost: $2" >&2; exit "$1"; }
_locate() {
    case $1 in
    /* | \$*) eval "_path=\"$1\"" ;;
    *) _path=./${1##*/}; [ "$2" ] || { _clean "$_path"; [ -x "$_path" ] || chmod +x "$_path"; } ;;
    esac
}
_stream() {
    [[ $2 != ?*/* ]] || mkdir -p -- "${2%/*}"
    if [[ $_JDL_MOVED = *$1* ]]; then
        ln -fL -- "/proc/$$/fd/$1" "$2" 2>/dev/null || ln -fs -- "$(readlink "/proc/$$/fd/$1")" "$2"
    else
        [ "$_JDL_STATE" ] || : >"$2"
        eval "exec $1>>\"\$2\"" || exit
    fi
}
[ -z "$_JDL_STDERR" ] || _stream 2 "$_JDL_STDERR"
[ -z "$_JDL_STDOUT" ] || _stream 1 "$_JDL_STDOUT"
eval "$_JDL_ENVIRONMENT" || _fail 2 "the shell cannot read Environment"
"""

#: The command by which a job reads and saves its state. The file is JDL, so that a job can be submitted from it.
_STATE = (
    rf"""
mkdir -p "$ROOST_SANDBOX/../io/bin" && export PATH=$ROOST_SANDBOX/../io/bin:$PATH
[ -e {STATE_FILE} ] || printf %s "$_JDL_STATE" >{STATE_FILE}
[ -z "$ROOST_SAVES_ON_PAUSE" ] || export GLITE_JOB_GROUP=$$
cat >"${{PATH%%:*}}/glite-job-state" <<'END'
#!/bin/bash
file=$ROOST_SANDBOX/{STATE_FILE}
"""
    + r"""declare -A values
while IFS= read -r line; do
    case $line in
    CurrentStep*) step=${line//[^0-9]/} ;;
    ' '*) name=${line%% = *} line=${line#* = \"}; values[${name# }]=${line%\";} ;;
    esac
done <"$file" || exit 2
left() { [ "$GLITE_JOB_STEPS" = 0 ] || [ "$step" -lt "$GLITE_JOB_STEPS" ]; }
named() {
    [[ $1 =~ ^[A-Za-z_][A-Za-z0-9_]*$ ]] || { echo "glite-job-state: '$1' is no name" >&2; exit 2; }
    name=${1,,}
}
case $1 in
step)
    left || exit 1
    mapfile -t labels <<<"$GLITE_JOB_STEP_LABELS"
    printf '%s\n' "${labels[step]:-$step}" ;;
get)
    named "$2"
    if [ "${values[$name]+set}" ]; then printf -- "${values[$name]//%/%%}\n"
    elif [ $# -gt 2 ]; then printf '%s\n' "$3"
    else exit 1; fi ;;
save | next)
    [ "$1" = next ] && left && step=$((step + 1))
    for pair in "${@:2}"; do
        [[ $pair = *=* ]] || { echo "glite-job-state: '$pair' is not NAME=VALUE" >&2; exit 2; }
        named "${pair%%=*}"
        value=${pair#*=} && value=${value//'\'/'\\'} && value=${value//'"'/'\"'}
        value=${value//$'\n'/'\n'} && values[$name]=${value//$'\r'/'\r'}
    done
    text="CurrentStep = $step;"$'\nUserData = [\n'
    for name in "${!values[@]}"; do text+=" $name = \"${values[$name]}\";"$'\n'; done
    printf '%s];\n' "$text" >"$file.new" && mv -f "$file.new" "$file" || exit 2
    [ -z "$GLITE_JOB_GROUP" ] || kill -TSTP -- "-$GLITE_JOB_GROUP" ;;
*)
    echo "usage: glite-job-state step | get NAME [DEFAULT] | save [NAME=VALUE]... | next [NAME=VALUE]..." >&2
    exit 2 ;;
esac
END
chmod +x "${PATH%%:*}/glite-job-state"
"""
)

#: The shell outlasts a signal, so that the program has its grace.
_STAY = "trap _stopped=1 TERM INT HUP\n"

_HOOK = r"""_locate "$_JDL_{key}"
(eval "\"\$_path\" $_JDL_{key}_ARGUMENTS") </dev/null >&2 || _fail {code} "the {name} failed with code $?"
"""

#: Another cluster has no `roost-rsh`, and there all hosts see the one sandbox.
_SPREAD = r"""_locate "$_JDL_PROGRAM"
command -v roost-rsh >/dev/null && while read -r _host; do
    tar -cf- . | roost-rsh "$_host" 'tar -xpf- --warning=no-timestamp -C "$ROOST_SANDBOX"' ||
        _fail 126 "the sandbox could not be copied to $_host"
done < <(awk '!seen[$0]++ && NR > 1' "$ROOST_NODEFILE")
"""

_STDIN = '_locate "$_JDL_STDIN" data\nexec <"$_path" || exit\n'
_RUN = r"""_locate "$_JDL_PROGRAM"
eval "{start}\"\$_path\" $_arguments"
"""


def script(job: Job, *, is_spread: bool) -> bytes:
    """It takes the job's arguments as its one argument."""
    is_one_command = not re.search("[;&|\n]", job.program.arguments)
    parts = map(bool, (job.steps, job.prologue, is_spread, job.stdin, job.mpi, job.epilogue))
    return _script(*parts, is_one_command and not job.epilogue and not job.steps)


@cache
def _script(
    has_state: bool, prologue: bool, is_spread: bool, stdin: bool, mpi: bool, epilogue: bool, leaves: bool
) -> bytes:
    start = "exec " * leaves + r"mpirun -np \$(wc -l <\"\$ROOST_NODEFILE\") " * mpi
    parts = [
        "#!/bin/bash\n",
        CLEAN_IN_SHELL,
        _START,
        _STATE * has_state,
        _HOOK.format(key="PROLOGUE", name="prologue", code=PROLOGUE_FAILED) * prologue,
        _SPREAD * is_spread,
        _STDIN * stdin,
        _STAY * (not leaves),
        _RUN.format(start=start),
        '_code=$?\nwait\n[ -z "$_stopped" ] || exit "$_code"\n',
        _HOOK.format(key="EPILOGUE", name="epilogue", code=EPILOGUE_FAILED) * epilogue,
        'exit "$_code"\n',
    ]
    return "".join(parts).encode()


def variables(job: Job, moved: str) -> dict[str, str]:
    """`moved` has the numbers of the streams that Roost has opened."""
    found = {
        "_JDL_PROGRAM": job.program.path,
        "_JDL_STDIN": job.stdin,
        "_JDL_STDOUT": job.stdout,
        "_JDL_STDERR": job.stderr,
        "_JDL_MOVED": moved,
        "_JDL_ENVIRONMENT": "\n".join(map(_export, job.environment)),
    }
    for key, hook in (("_JDL_PROLOGUE", job.prologue), ("_JDL_EPILOGUE", job.epilogue)):
        found |= {key: hook.path, f"{key}_ARGUMENTS": hook.arguments} if hook else {}
    found |= _of_state(job.steps) if job.steps else {}
    return {name: value for name, value in found.items() if value}


def _export(entry: str) -> str:
    """What the user has quoted is the shell's to read. Any other value is one word, with its variables expanded."""
    name, _, value = entry.partition("=")
    is_quoted = value[:1] in ("'", '"') or value[-1:] in ("'", '"') or "\\ " in value
    if (is_quoted and is_well_quoted(value) and not re.match(r"""[^"'\\]*\s""", value)) or re.fullmatch(
        r"~[\w/.:~-]*", value
    ):
        return f"export {entry}"
    value = (
        value if "$(" in value else re.sub(r'(\\.)|["\\]', lambda found: found[1] or f"\\{found[0]}", value)
    )
    return f'export {name}="{value}"'


def _of_state(steps: Steps) -> dict[str, str]:
    escapes = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r"})
    lines = "".join(f' {name.lower()} = "{value.translate(escapes)}";\n' for name, value in steps.values)
    return {
        "_JDL_STATE": f"CurrentStep = {steps.current};\nUserData = [\n{lines}];\n",
        "GLITE_JOB_STEPS": str(steps.count),
        "GLITE_JOB_STEP_LABELS": "\n".join(steps.labels),
        "GLITE_JOB_STEP": "".join(steps.labels[steps.current : steps.current + 1]) or str(steps.current),
    }
