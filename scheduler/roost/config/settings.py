"""The inventory's variables. A field `x` is the variable `roost_x`; null asks for the default."""

# ruff: noqa: RUF012 (msgspec copies an empty default)

import posixpath
import re
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from roost.config.base import PREFIX as PREFIX
from roost.config.base import REQUEST_RATE, RequestRate, doc, refuse_zero
from roost.config.base import Duration as Duration
from roost.config.base import Settings as Settings
from roost.config.base import Size as Size
from roost.config.desktop import DesktopPolicy
from roost.config.forwarding import Forwarding
from roost.config.grid import RuntimeEnvironments, Tags, Vos
from roost.config.identity import IdentitySettings
from roost.config.mail import MailSettings
from roost.config.mapping import AccountPool as AccountPool
from roost.config.mapping import Ban, MappingRule
from roost.config.policy import Number, PolicySettings
from roost.config.publishing import Apel
from roost.config.scratch import ScratchSettings, is_private
from roost.config.sites import OtherSite, SiteName
from roost.config.ulimits import read as read_ulimits
from roost.model.benchmark import Benchmarks
from roost.model.errors import did_you_mean
from roost.model.mail import NOTIFICATIONS
from roost.model.node import Property, Sharing
from roost.model.scratch import KINDS
from roost.model.spec import NAME
from roost.model.units import GIB

Path = Annotated[str, Meta(pattern="^/")]
Word = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_]+\Z")]
Port = Annotated[int, Meta(ge=1, le=65535)]
Mechanism = Literal[
    "memory", "cpu", "pinning", "processes", "pid_namespace", "private_tmp", "disk", "devices"
]

_SHARE = "a core's share of its worker, or half of that where jobs can be suspended"


class HeadSettings(PolicySettings, frozen=True):
    operators: Annotated[
        tuple[str, ...], doc("Accounts that may see and control every job, as root may.")
    ] = ()
    default_memory: Annotated[
        Size | None,
        doc(f"Memory per core for a job that asks for none. Default: {_SHARE}."),
    ] = None
    default_disk: Annotated[
        Size | None,
        doc(f"Disk per core for a job that asks for none. Default: {_SHARE}."),
    ] = None
    default_walltime: Annotated[
        Duration | None, doc("Walltime of a job that asks for none. Default: no limit.")
    ] = None
    max_local_jobs: Annotated[
        int,
        Meta(ge=0),
        doc(
            "Local-universe jobs, and DAGs, that one user may have running on a submit host. 0 refuses both."
        ),
    ] = 100
    arch_aliases: Annotated[
        dict[Word, Word],
        doc("Other names that requirements may use for an architecture, as in {INTEL: X86_64}."),
    ] = {}
    lease: Annotated[Duration, doc("How long a worker may be silent before its jobs count as lost.")] = (
        Duration(1200)
    )
    black_hole_jobs: Annotated[
        int,
        Meta(ge=0, le=500),
        doc("How many jobs in a row a worker may fail by its own fault before it is drained. 0 is no limit."),
    ] = 5
    black_hole_rest: Annotated[
        Duration, doc("For how long it is drained. That doubles each time, until a job succeeds there.")
    ] = Duration(600)
    mail: Annotated[
        MailSettings | None,
        doc("The SMTP relay for jobs' mail, as {relay: HOST, domain: NAME, ...}. See docs/mail.md."),
    ] = None
    default_notification: Annotated[
        str, doc("When a job that does not say sends mail: never, complete, error or always.")
    ] = "never"
    session_lifetime: Annotated[Duration, doc("How long a browser stays signed in to the portal.")] = (
        Duration(12 * 3600)
    )
    max_token_lifetime: Annotated[Duration, doc("The longest that a token for the HTTP API may last.")] = (
        Duration(366 * 86400)
    )
    keep_history: Annotated[
        Duration | None,
        doc("How long finished jobs stay in the history. Default: for ever. See docs/stored-data.md."),
    ] = None
    keep_audit: Annotated[
        Duration | None, doc("How long the record of administrative actions is kept. Default: for ever.")
    ] = None
    ce_tags: Tags = ()

    def __post_init__(self) -> None:
        refuse_zero(self, "lease", "session_lifetime", "max_token_lifetime")
        refuse_zero(self, "keep_history", "keep_audit")
        if (when := NOTIFICATIONS.get(self.default_notification.lower())) is None:
            raise ValueError(f"roost_default_notification must be one of {', '.join(NOTIFICATIONS)}")
        if when and not self.mail:
            raise ValueError("roost_default_notification needs a relay in roost_mail")
        super().__post_init__()


class SharingSettings(Settings, frozen=True):
    shared_paths: Annotated[
        tuple[Path, ...], doc("Folders that this host shares with the other hosts that list them.")
    ] = ()
    shared_domain: Annotated[
        str, doc("Hosts share a path only if this name is the same, for sites with two different /home.")
    ] = "site"

    @property
    def sharing(self) -> Sharing:
        return Sharing(
            tuple(posixpath.normpath(f"/{path.lstrip('/')}") for path in self.shared_paths),
            self.shared_domain,
        )


class AgentSettings(SharingSettings, frozen=True):
    site_name: Annotated[
        Annotated[str, Meta(pattern=rf"^{NAME}\Z")] | None,
        doc(
            "The server's name in PBS job ids and in `queue@server`. Default: the head's, up to its first dot."
        ),
    ] = None
    sites: Annotated[
        dict[SiteName, OtherSite],
        doc("Other sites that this host's users can reach, as NAME: {head: HOST, ...}. See docs/sites.md."),
    ] = {}
    checkpoint_quota: Annotated[Size, doc("How much of one user's checkpoints this submit host keeps.")] = (
        Size(500 * GIB)
    )
    default_universe: Annotated[
        Literal["vanilla", "standard", "java", "local"], doc("The universe of a submit file that names none.")
    ] = "vanilla"
    submit_templates: Annotated[
        dict[str, str], doc("Lines that a submit file takes in with `use template : NAME`, as NAME: TEXT.")
    ] = {}
    max_request_rate: RequestRate = REQUEST_RATE
    local_job_memory: Annotated[
        Size, doc("The memory that each process of a local job, a DAG or a DAG's script may allocate.")
    ] = Size(16 * GIB)
    local_job_processes: Annotated[
        int, Meta(ge=1), doc("Those can start no process or thread once their owner has so many on the host.")
    ] = 16_384


#: The attributes of a machine that the scheduler itself keeps.
_OWN_ATTRIBUTES = {"name", "machine", "cpus", "memory", "disk", "totalcpus", "totalmemory", "totaldisk"}


class GpuSetting(Struct, frozen=True, forbid_unknown_fields=True):
    type: Annotated[str, Meta(pattern=rf"^{NAME}\Z")]
    #: The nodes of this GPU alone, not those that all share, such as /dev/nvidiactl.
    devices: Annotated[tuple[Path, ...], Meta(min_length=1)]
    #: For jobs' `require_gpus`, beside those that are detected.
    properties: dict[str, Property] = {}


class WorkerSettings(SharingSettings, frozen=True):
    cpus: Annotated[
        Annotated[int, Meta(ge=1, le=1 << 20)] | None,
        doc("CPUs to offer. Default: detected. Jobs are not pinned if this is more than the host has."),
    ] = None
    count_hyperthreads: Annotated[bool, doc("Count each hardware thread as a CPU, not each core.")] = True
    reserved_cpus: Annotated[int, Meta(ge=0), doc("CPUs kept back for the system.")] = 0
    memory: Annotated[Size | None, doc("Memory to offer. Default: detected, less the reserve.")] = None
    reserved_memory: Annotated[
        Size | None, doc("Memory kept back for the system. Default: 5%, at least 256MB and at most 8GB.")
    ] = None
    disk: Annotated[
        Size | None, doc("Disk to offer. Default: the scratch folder's free space, less the reserve.")
    ] = None
    reserved_disk: Annotated[
        Size | None, doc("Disk kept back for the system. Default: 10% of the free space.")
    ] = None
    scratch_dir: Annotated[
        Path | None, doc("Local folder for the jobs' volumes. Default: inside the worker's state folder.")
    ] = None
    scratch: Annotated[
        ScratchSettings,
        doc(
            "Where jobs' `$SCRATCHDIR` is, as {local: {path: PATH, size: SIZE}, ssd: ..., shared: ...}. "
            "Default: local scratch comes out of the worker's disk. See docs/scratch.md."
        ),
    ] = ScratchSettings()
    keep_scratch: Annotated[
        Duration, doc("How long files that a job leaves in its `$SCRATCHDIR` are kept.")
    ] = Duration(3 * 86400)
    user_scratch: Annotated[
        Path | None, doc("A folder, such as /scratch, in which each job's owner gets one of their own name.")
    ] = None
    wipe_paths: Annotated[
        tuple[Path, ...],
        doc("More folders from which a pool account's files are deleted before it is reused."),
    ] = ()
    properties: Annotated[
        dict[str, Property], doc("Attributes for jobs' requirements and rank to refer to.")
    ] = {}
    benchmark: Annotated[
        Benchmarks,
        doc("The score of one CPU, for grid accounting, as {hepscore23: 12.5}. Also hepspec and si2k."),
    ] = {}
    gpus: Annotated[
        tuple[GpuSetting, ...] | None,
        doc(
            "GPUs to offer, each as {type: NAME, devices: [PATH], properties: {NAME: VALUE}}. "
            "Default: the detected NVIDIA and AMD ones. See docs/isolation.md."
        ),
    ] = None
    resources: Annotated[
        dict[str, Number], doc("Other counted things that jobs can ask for, as NAME: COUNT.")
    ] = {}
    java: Annotated[
        str | None, doc("The program that runs Java jobs; empty for none. Default: java, if it is installed.")
    ] = None
    apptainer: Annotated[
        str | None,
        doc(
            "The Apptainer that runs container jobs; empty for none. Default: apptainer, if it is installed."
        ),
    ] = None
    podman: Annotated[
        str | None, doc("Likewise Podman, which is used where Apptainer does not work. Default: podman.")
    ] = None
    install_containers: Annotated[
        Literal["apptainer", "podman"] | None,
        doc("Install the system's package of this container runtime. See docs/containers.md."),
    ] = None
    max_processes: Annotated[
        int, Meta(ge=1, le=1 << 21), doc("Processes and threads that one job may have.")
    ] = 4096
    ulimits: Annotated[
        dict[str, int | str],
        doc(
            "Limits on each process of a job, as NAME: VALUE or unlimited: the sizes core, memlock, msgqueue and "
            "stack, and nofile, rtprio and sigpending. memlock is unlimited by default, where the host allows."
        ),
    ] = {}
    no_pid_namespace_groups: Annotated[
        tuple[str, ...], doc("Unix groups whose members' jobs run without a PID namespace.")
    ] = ()
    allow_setuid: Annotated[
        bool, doc("Let jobs gain privileges from set-uid and set-gid programs, and from file capabilities.")
    ] = False
    health_checks: Annotated[
        dict[str, str], doc("Shell commands by name. While one fails, the worker is given no jobs.")
    ] = {}
    health_interval: Annotated[Duration, doc("The time between health checks.")] = Duration(60)
    prologue: Annotated[str | None, doc("A shell command that the worker runs before each job.")] = None
    epilogue: Annotated[str | None, doc("A shell command that the worker runs after each job's program.")] = (
        None
    )
    hook_timeout: Annotated[Duration, doc("How long a health check, prologue or epilogue may take.")] = (
        Duration(60)
    )
    desktop: Annotated[
        bool, doc("The worker is a guest on someone's desktop, and gives way to them. See docs/desktops.md.")
    ] = False
    desktop_policy: Annotated[
        DesktopPolicy,
        doc("When a desktop starts, suspends, continues and evicts jobs. See docs/desktops.md."),
    ] = DesktopPolicy()
    forward: Annotated[
        Forwarding | None,
        doc(
            "The worker runs no job itself, but is a gateway to another cluster, as "
            "{system: slurm or htcondor, cpus: N, spool: PATH, ...}. See docs/forwarding.md."
        ),
    ] = None
    url_commands: Annotated[
        dict[Annotated[str, Meta(pattern=r"^[a-z][a-z0-9+.-]*\Z")], str],
        doc("Shell commands that download and upload jobs' URLs, by scheme in lower case."),
    ] = {}
    url_tries: Annotated[int, Meta(ge=1), doc("How often a URL is tried while its failure may pass.")] = 6
    url_timeout: Annotated[Duration, doc("How long the transfer of a URL may stand still.")] = Duration(120)
    file_timeout: Annotated[
        Duration,
        doc("How long a job's start, or the transfer of its files, may stand still before the job is held."),
    ] = Duration(600)
    x509_cert_dir: Annotated[
        Path | None,
        doc("The grid's CAs, as a hashed folder. Default: /etc/grid-security/certificates, if it exists."),
    ] = None
    vos: Vos = {}
    runtime_environments: RuntimeEnvironments = {}
    waive_isolation: Annotated[
        tuple[Mechanism, ...],
        doc(f"Mechanisms to run without: {', '.join(get_args(Mechanism))}."),
    ] = ()
    checkpoint_interval: Annotated[
        Duration, doc("The running time between a job's periodic checkpoints.")
    ] = Duration(3 * 3600)
    install_criu: Annotated[
        bool, doc("Install the system's CRIU, for the standard universe. See docs/checkpoints.md.")
    ] = False
    criu: Annotated[
        Path | None, doc("The CRIU that the standard universe uses. Default: the system's, if there is one.")
    ] = None

    def __post_init__(self) -> None:
        refuse_zero(
            self,
            "memory",
            "disk",
            "checkpoint_interval",
            "health_interval",
            "hook_timeout",
            "url_timeout",
            "file_timeout",
        )
        read_ulimits(self.ulimits)
        if self.desktop and self.forward:
            raise ValueError("roost_forward: a desktop cannot be a gateway")
        if self.desktop:
            self.desktop_policy.check_names(self.properties)
        for variable, names in (("properties", self.properties), ("resources", self.resources)):
            if len({name.lower() for name in names}) < len(names):
                raise ValueError(f"roost_{variable}: two names differ only in case, which jobs ignore")
            for name in names:
                if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                    raise ValueError(f"roost_{variable}: {name!r} is not a name; use letters, digits and _")
                if name.lower() in _OWN_ATTRIBUTES:
                    raise ValueError(f"roost_{variable}: Roost sets {name} itself")
        if any(name.lower() in KINDS for name in self.resources):
            raise ValueError("roost_resources: scratch is described in roost_scratch")
        if self.user_scratch and is_private(self.user_scratch):
            raise ValueError("roost_user_scratch cannot be in a temporary folder, as each job has its own")
        if any(name.lower() in ("gpu", "gpus") for name in self.resources):
            raise ValueError("roost_resources: GPUs are detected, or listed in roost_gpus")

    @property
    def counted(self) -> dict[str, int]:
        """`resources`, as a machine advertises them."""
        return {name.lower(): count for name, count in self.resources.items() if count}


class CeSettings(IdentitySettings, frozen=True):
    ce_port: Annotated[Port, doc("The compute element's HTTPS port.")] = 443
    ce_rules: Annotated[
        tuple[MappingRule, ...],
        doc(
            "Ordered rules that give a grid user a pool and a group, as {fqan: REGEX, pool: NAME, group: NAME}. "
            "Anyone without one is refused. See docs/grid-mapping.md."
        ),
    ] = ()
    ce_bans: Annotated[
        tuple[Ban, ...],
        doc(
            "Who is shut out, each as {subject: DN} or by issuer, vo, fqan or ca, with an optional reason. "
            "See docs/grid-mapping.md."
        ),
    ] = ()
    ce_lease_idle: Annotated[
        Duration, doc("How long a pool account is without jobs before it may be wiped and given to another.")
    ] = Duration(10 * 86400)
    pool_accounts: Annotated[
        dict[str, AccountPool],
        doc(
            "Pools of accounts for grid users, as NAME: {count: N, first_uid: UID}. Without first_uid they must exist. "
            "See docs/grid-mapping.md."
        ),
    ] = {}
    vos: Vos = {}
    grid_site: Annotated[
        Annotated[str, Meta(pattern=rf"^{NAME}\Z")] | None,
        doc("The site's name on the grid, as registered in GOCDB. The BDII and APEL need it."),
    ] = None
    ce_bdii: Annotated[
        bool, doc("Run a resource BDII on the CE's host, on port 2170. See docs/grid-publishing.md.")
    ] = False
    apel: Annotated[
        Apel | None,
        doc(
            "Write accounting records for APEL's sender, as {send: jobs} or {send: summaries, folder: PATH, ...}. "
            "See docs/grid-publishing.md."
        ),
    ] = None
    ce_tags: Tags = ()
    ce_max_upload: Annotated[Size, doc("How much a client may upload for one job.")] = Size(10 * GIB)
    ce_max_sessions: Annotated[
        Size | None,
        doc("How much all session folders may hold before jobs and uploads are refused. Default: the disk."),
    ] = None
    ce_upload_wait: Annotated[
        Duration, doc("How long a grid job waits for its inputs to be uploaded before it fails.")
    ] = Duration(2 * 3600)
    ce_keep_sessions: Annotated[
        Duration, doc("How long a grid job and its files are kept after it ends, unless it is cleaned.")
    ] = Duration(7 * 86400)
    ce_max_jobs: Annotated[
        int, Meta(ge=1), doc("Jobs that one grid identity may have, counting those not yet cleaned.")
    ] = 50_000
    max_request_rate: RequestRate = REQUEST_RATE

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.ce_bdii or self.apel) and not self.grid_site:
            raise ValueError(
                f"roost_{'apel' if self.apel else 'ce_bdii'} needs the site's name in roost_grid_site"
            )
        refuse_zero(self, "ce_lease_idle")
        issuers = [entry.issuer for entry in self.ce_token_issuers]
        for rule in self.ce_rules:
            if rule.issuer and rule.issuer not in issuers:
                raise ValueError(
                    f"roost_ce_rules names the issuer {rule.issuer!r}, which roost_ce_token_issuers lacks"
                    + did_you_mean(rule.issuer, issuers)
                )
            if rule.pool not in self.pool_accounts:
                raise ValueError(
                    f"roost_ce_rules names the pool {rule.pool!r}, which roost_pool_accounts lacks"
                )
