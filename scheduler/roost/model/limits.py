"""The sizes past which input is refused. docs/limits.md lists them."""

from roost.model.units import MIB

JOBS_PER_SUBMISSION = 10_000_000
DISTINCT_JOBS_PER_SUBMISSION = 200_000
MESSAGE_BYTES = 256 * MIB
SUBMIT_FILE_BYTES = 64 * MIB
SCRIPT_BYTES = 4 * MIB
JOB_BYTES = 8 * MIB
NAME_CHARACTERS = 255
CONNECTIONS_PER_USER = 1000
