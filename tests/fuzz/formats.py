"""Harnesses for the smaller formats, and their seeds."""

import io
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec
from lab import gridca
from tests.fuzz import seeds
from tests.fuzz.checks import admitted, however_saved, located, require
from tests.support import jdl, pbs

from roost.ce.identity import attributes, namespaces, voms
from roost.ce.identity.errors import MALFORMED
from roost.cli.glite import ids as glite_ids
from roost.dialects.pbs import criteria, depend, values
from roost.dialects.pbs import ids as pbs_ids
from roost.model import days, hostlist, labels, units
from roost.model.errors import RoostError
from roost.model.job import JobId
from roost.pool.setup import read_variables
from roost.simulate import swf as swf_reader
from roost.wire import calls

_VALUES = (
    *(units.parse_time, days.parse_days, JobId.parse, glite_ids.JobId.parse, pbs_ids.parse, depend.pairs),
    *(values.size, values.seconds, values.by_host, lambda text: values.moment(text, 1e9)),
    lambda text: hostlist.HostList((text,), 1000),
    lambda text: criteria.tests([(text[:1] or "a", text[1:])], 1e9),
)
#: Each reader, with the writer whose text it must read back.
_PAIRS = (
    (units.parse_duration, units.format_duration),
    (lambda text: units.parse_size(text) >> 10 << 10, units.exact_size),
    (lambda text: labels.read(text).text(), str),
)


def value(data):
    """Sizes, durations, dates, job ids, host lists and the like, as a command line has them."""
    text = data.replace(b"\0", b"").decode(errors="surrogateescape")
    for read in _VALUES:
        with suppress(RoostError):
            read(text)
    for read, write in _PAIRS:
        try:
            found = read(text)
        except RoostError:
            continue
        require(read(write(found)) == found, "a printed value reads back as another")


def value_seeds():
    return [
        *("1.5 GB", "2GiB", "1h30m", "1:30:00", "2030-03-04 09:00", "2030-03", "12.3", "12[3].head@site"),
        *("https://ce.example.org:8443/CREAM1", "afterok:1:2.head", "4gw", "203003040900.30", "a@h,b"),
        *("wn[01:32]", "1,4,8-12,20-30:5", "lmem.gt.2gb", "a.lt.0900", "p.ge.1", "ts.gt.01311200"),
    ]


def swf(data):
    with suppress(RoostError), located():
        swf_reader.read(io.StringIO(data.decode(errors="replace")), "trace")


def swf_seeds():
    job = "1 0 5 100 4 -1 -1 4 3600 1024 {} 1 2 -1 1 -1 -1 -1\n"
    return [f"; UnixStartTime: 1000000000\n{job.format(1)}", job.format(2) + job.format(3)]


def variables(data):
    """The inventory's variables, as a pool's file has them."""

    def read(content):
        Path("pool.yml").write_bytes(content)
        with located():
            return repr(read_variables("pool.yml"))

    however_saved(read, data)


def variables_seeds():
    return seeds.holding("^roost_", seeds.examples("yaml"))


def trust(data):
    """A CA's policy files, and a VO's list of servers."""
    for parse, name in ((namespaces.parse, "a.namespaces"), (namespaces.parse, "a"), (voms.parse_lsc, "a")):
        with suppress(ValueError, RoostError):
            parse(data, name)


def trust_seeds():
    return [
        'TO Issuer "/DC=org/CN=CA" \\\n  PERMIT Subject "/DC=org/.*"\nTO Issuer SELF DENY Subject "/O=a{2}"\n',
        "access_id_CA X509 '/DC=org/CN=CA'\npos_rights globus CA:sign\ncond_subjects globus '\"/DC=org/*\"'\n",
        "/CN=voms\\xC3\\xA9\n/CN=CA\n------ NEXT CHAIN ------\n/CN=b\n/Email=c\n",
    ]


def voms_attributes(data):
    with suppress(*MALFORMED):
        attributes.read(data)


def voms_seeds():
    with tempfile.TemporaryDirectory() as folder:
        ca = gridca.new_authority(Path(folder))
        user = ca.user("Ann")
        proxy = user.proxy(voms=[ca.host("voms").attributes(user, "vo", targets=["ce"])])
    return [proxy.chain[0].extensions.get_extension_for_oid(attributes.EXTENSION).value.public_bytes()]


def request(data):
    """What a client of its own making can submit. In JSON, changes leave more of it readable."""
    for codec in (msgspec.json, msgspec.msgpack):
        try:
            arrays = codec.decode(data, type=calls.Submit).arrays
        except (msgspec.DecodeError, UnicodeError):
            continue
        admitted(arrays)


def request_seeds():
    found = []
    for text in seeds.pbs():
        with suppress(RoostError):
            found.append([pbs.translate(["job.sh"], text.encode(errors="replace"))[1]])
    with tempfile.TemporaryDirectory() as folder:
        for text in seeds.jdl()[:44]:
            with suppress(RoostError):
                found.append(jdl.arrays(jdl.read(folder, text)))
    requests = [calls.Submit(arrays, "0" * 32) for arrays in found]
    return [msgspec.msgpack.encode(requests[0]), *map(msgspec.json.encode, requests)]
