"""The sizes past which input is refused. docs/limits.md lists them."""

from roost.model.errors import RoostError
from roost.model.units import MIB, format_size

JOBS_PER_SUBMISSION = 10_000_000
DISTINCT_JOBS_PER_SUBMISSION = 200_000
MESSAGE_BYTES = 256 * MIB
SUBMIT_FILE_BYTES = 64 * MIB
#: Of the other files that commands read whole, such as settings, lists of ids and proxies.
FILE_BYTES = 64 * MIB
SCRIPT_BYTES = 4 * MIB
JOB_BYTES = 8 * MIB
NAME_CHARACTERS = 255
COUNTED_NAMES = 32
CHUNKS, KINDS_OF_CHUNK = 20_000, 1000
NODE_FILE_LINES = 200_000
#: Those that a job has open on one host, and the size of each.
TASK_REQUESTS, TASK_REQUEST_BYTES = 4096, 4 * MIB
#: Of an ensemble.
MEMBERS = 2000
EDITED_ATTRIBUTES = 100
#: Of an expression that the head evaluates for each job: a policy, or the value of an edit.
POLICY_STEPS = 10_000
COLUMNS = 1000
CONNECTIONS_PER_USER = 1000
#: Connections to one port that have not authenticated.
STRANGERS, STRANGERS_PER_ADDRESS = 12_000, 1000
#: A node's first message to the head, and a worker's request to an agent.
GREETING_BYTES, OPENING_BYTES = 16 * MIB, MIB
#: One user's helpers on one host that were given up on, and have not ended.
STUCK_HELPERS = 64
#: How long a client may stand still in the middle of a request or a reply.
SILENCE_SECONDS = 60
#: What a submit host keeps of one user's submissions to another site.
MANDATE_BYTES = 1024 * MIB
#: The indices and ranges in the list of an array's labels.
ARRAY_RUNS = 200_000
DEPENDENCIES = 100_000
GRAPH_NODES = 1_000_000
GRAPH_LINK_ENDS = 10_000_000
GRAPH_DEPTH = 20
#: Values that a job takes from its machine: how many, in how many places, and the characters of each.
MACHINE_VALUES, MACHINE_VALUE_USES, MACHINE_VALUE_CHARACTERS = 32, 1000, 4096


def check_job_size(size: int) -> None:
    if size > JOB_BYTES:
        raise RoostError(f"a job, with its script and environment, is limited to {format_size(JOB_BYTES)}")
