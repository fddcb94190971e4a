"""From a job description to the job model."""

import pytest
from tests.ce.grid import adl

from roost.dialects.arc import adl as parser
from roost.dialects.arc import translation
from roost.model.activity import Awaited
from roost.model.errors import RoostError
from roost.model.files import Download, Upload
from roost.model.mail import Mail
from roost.model.node import Machine, Sharing
from roost.model.site import NodeKind, Site, SiteQueue
from roost.model.software import Runtime
from roost.model.spec import Chunk, JobArray, Placement
from roost.transfer.routing import route

MACHINE = Machine(Chunk(8), {"RuntimeEnvironments": ["APPS/A-1.0", "APPS/A-2.0"]})
SITE = Site(0, [SiteQueue("")], [NodeKind(MACHINE, ("",), 4)], tags=("MPICH",))


def translate(job, session="/session"):
    return translation.translate(job, session, "https://ce/arex/rest/1.0/jobs/1", SITE)


def parse(text):
    (element,) = parser.split(text if isinstance(text, bytes) else text.encode())
    if isinstance(element, RoostError):
        raise element
    return parser.parse(element)


def test_resources_are_per_slot_where_adl_says_so():
    resources = """<IndividualPhysicalMemory> 1000 </IndividualPhysicalMemory>
        <DiskSpaceRequirement>5000</DiskSpaceRequirement><QueueName>default</QueueName>
        <WallTime>60</WallTime><TotalCPUTime>240</TotalCPUTime>
        <SlotRequirement><NumberOfSlots>4</NumberOfSlots><SlotsPerHost>4</SlotsPerHost></SlotRequirement>"""
    spec = translate(parse(adl(resources=resources)), "/session")
    assert (spec.chunks, spec.walltime) == ((Chunk(4, 4000, 5000),), 60)


def test_outputs_return_to_their_own_paths():
    job = parse(adl(outputs=["a/x", "./b//x", "c/", "out"]))
    files = translate(job, "/session").files
    assert files.remaps == {"a/x": "a/x", "b/x": "b/x", "c": "c"}
    assert (files.patterns, files.collect, job.folders) == (("a/x", "b/x", "c"), "none", ["a", "b"])


@pytest.mark.parametrize("program", ["/tmp/x", "/tmp/../etc/passwd", "/dev/shm/x", "/etc/passwd"])
def test_an_absolute_executable_is_never_sent(program, tmp_path):
    (array,) = route([JobArray(translate(parse(adl(program=program)), str(tmp_path)))], Sharing(("/",)))
    assert (array.spec.route.moved, array.spec.route.in_place) == (("stdout", "stderr"), False)


def test_what_the_client_marks_optional_may_be_left_out():
    optional = '<RuntimeEnvironment optional="true"><Name>ROOT</Name></RuntimeEnvironment>'
    assert translate(parse(adl(resources=f'{optional}<Coprocessor optional="1"/>'))) == translate(
        parse(adl())
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_description_saved_on_windows_reads_the_same(encoding):
    assert parse(adl("echo é\nid").replace("\n", "\r\n").encode(encoding)) == parse(adl("echo é\nid"))


def slots(inside):
    return adl(resources=f"<SlotRequirement>{inside}</SlotRequirement>")


def xrsl(more):
    return f"&(executable=/bin/true){more}"


@pytest.mark.parametrize(
    ("asked", "chunks", "arrangement"),
    [
        ("(count=8)", [(8, 1)], "free"),
        ("(count=9)", [(1, 9)], "free"),
        ("(count=7)(countpernode=3)", [(3, 2), (1, 1)], "scatter"),
        ("(count=2)(countpernode=4)", [(2, 1)], "free"),
    ],
)
def test_slots_are_spread_only_if_they_must_be(asked, chunks, arrangement):
    spec = translate(parse(xrsl(f"{asked}(memory=2)(exclusiveexecution=yes)")))
    assert [(chunk.cpus, chunk.count, chunk.memory) for chunk in spec.chunks] == [
        (c, n, c << 21) for c, n in chunks
    ]
    assert spec.placement == Placement(arrangement, exclusive=True)


PILOT = """(* as a pilot factory writes it *)
&(rsl_substitution=("SE" "davs://se.example:443"))
 (Executable="pilot.sh") (arguments="a ""b"" c" 'd' e#"f")
 (inputFiles=(pilot.sh "/tmp/pilot.sh") (data "12.345")
   (evnt $(SE)";cache=no/f:checksumtype=adler32:checksumvalue=0A1b" "location=root://b//f" "exec=yes"))
 (outputFiles=("@output.list" "") (gmlog "") (hits $(SE)/hits "overwrite=yes" "preserve=yes") ("a[1]" ""))
 (stdout=log)(join=yes)(gmlog=gmlog)(cputime="2 hours, 1 minute")(count=4)(lifetime=P1DT1S)(priority=60)
 (runtimeEnvironment=APPS/A x)(runtimeenvironment=MPICH)(notify="be ann@example.org")(rerun=0)
 (starttime="2030-01-01 00:00:00")(architecture=x86_64)(opsys=debian-12.4)(environment=(A "1 2"))(delegationid=d)
"""


@pytest.mark.parametrize("saved", [PILOT, "\ufeff" + PILOT.replace("\n", "\r\n\t")], ids=["clean", "windows"])
def test_a_pilot_s_xrsl_is_honoured_in_full(saved):
    job = parse(saved)
    spec, urls = translate(job), ("davs://se.example:443/f", "root://b//f")
    assert spec.arguments == ("./pilot.sh", 'a "b" c', "d", "ef")
    assert job.awaited == {"pilot.sh": Awaited(True), "data": Awaited(False, 12, "cksum:159")}
    assert spec.files.downloads == (Download("evnt", urls, "adler32:0a1b", executable=True),)
    always = ("success", "failure", "cancel")
    assert spec.files.uploads == (Upload("hits", "davs://se.example:443/hits", always, True, True),)
    assert (spec.files.listings, spec.files.remaps) == (("output.list",), {"a[[]1]": "a[1]"})
    assert (spec.files.stdout, spec.files.stderr, job.log_folder) == ("log", "log", "gmlog")
    assert (spec.cpu_time, spec.walltime, job.keep, spec.priority) == (7260, 1815, 86401, 10)
    assert spec.runtimes == (Runtime(("APPS/A-2.0", "APPS/A-1.0"), ("x",)),)
    assert spec.mail == Mail(("start", *always), ("ann@example.org",))
    assert (spec.not_before, job.reruns, job.delegations, spec.environment["A"]) == (
        1893456000,
        0,
        ("d",),
        "1 2",
    )
    assert spec.requirements == 'TARGET.Arch == "x86_64" && TARGET.os == "debian12"'
    assert job.notes == ("the option cache of a URL has no effect",)


REFUSED = [
    ("not a path inside", adl(inputs=["../x"])),
    ("not a path inside", adl(outputs=["/etc/passwd"])),
    ("not a path inside", adl(outputs=["a/../../x"])),
    ("not a path inside", adl(program="../x")),
    ("not a path inside", adl(application="<Input>/etc/passwd</Input>")),
    ("not a path inside", adl().replace(">out<", ">/tmp/x<")),
    ("must name a file", adl(inputs=["."])),
    ("too long", adl(inputs=["x" * 256])),
    ("limited to 1,000 inputs", adl(inputs=map(str, range(1001)))),
    ("both as a file and as a folder", adl(outputs=["out/x"])),
    ("'run.sh' is not an InputFile", adl(program="run.sh")),
    ("'in' is not an InputFile", adl(application="<Input>in</Input>")),
    ("not a path inside", adl(outputs=["@../list"])),
    ("Path is missing", adl(program="")),
    ("Output is given more than once", adl(application="<Output>b</Output>")),
    ("not well-formed", adl().replace("true", "&#0;id&#0;")),
    ("DOCTYPE", '<!DOCTYPE a [<!ENTITY e "x">]>' + adl()),
    ("expected an ActivityDescription", "<JobDefinition/>"),
    (
        "limited to 1,000 jobs",
        f"<ActivityDescriptions>{'<ActivityDescription/>' * 1001}</ActivityDescriptions>",
    ),
    ("Source/URI is missing", adl(inputs=["a"]).replace("</Name>", "</Name><Source/>")),
    ("Target/URI is missing", adl(outputs=["a"]).replace("</Name>", "</Name><Target/>")),
    ("did you mean WallTime", adl(resources="<Walltime>1</Walltime>")),
    ("whole number", adl(resources="<WallTime>1h</WallTime>")),
    ("text where elements are expected", slots("4")),
    ("text where elements are expected", adl().replace("</Path>", "</Path> -x")),
    ("Coprocessor is not supported; ask", adl(resources="<Coprocessor>CUDA</Coprocessor>")),
    ("must be a time like", adl(application="<StartTime>soon</StartTime>")),
    ("not the name of a queue", adl(resources="<QueueName>a b</QueueName>")),
    ("no runtime environment 'APPS/A-3.0'; it has", xrsl("(runtimeenvironment=APPS/A-3.0)")),
    ("did you mean overwrite", xrsl('(outputfiles=(a "https://se;overwrit=yes/a"))')),
    ("a checksum is TYPE:HEX", xrsl('(inputfiles=(a "https://se/a" "checksum=crc:1"))')),
    ("two different inputs", xrsl('(inputfiles=(a "https://se/a")(a ""))')),
    ("line 3 of the xRSL: walltim is not supported; did you mean walltime", xrsl("\n\n(walltim=1)")),
    ('line 2 of the xRSL: " is out of place, or not closed', xrsl('\n(stdout="a)')),
    ("is out of place", xrsl("(* " * 10_000)),
    ("expected [)]", xrsl("(stdout=a")),
    ("NUL", xrsl('(arguments="\0id\0")')),
    ("nested 10 deep", xrsl("(arguments=" + "(" * 5000)),
    ("for a client's broker", xrsl("(|(queue=a)(queue=b))")),
    ("no rsl_substitution defines X", xrsl("(stdout=$(X))")),
    ("limited to 16MB", xrsl("(rsl_substitution=(A aa))" + "(rsl_substitution=(A $(A)$(A)))" * 40)),
    ("takes one value", xrsl("(stdout=a b)")),
    ("must be seconds", xrsl('(walltime="1 fortnight")')),
    ("more than any machine", xrsl("(count=9999999999)(countpernode=9999999999)")),
    ("environment variable", adl(application="<Environment><Name>A=B</Name></Environment>")),
]


@pytest.mark.parametrize(("reason", "text"), REFUSED, ids=[reason for reason, _ in REFUSED])
def test_what_is_not_honoured_is_refused(reason, text):
    with pytest.raises(RoostError, match=reason):
        translate(parse(text))


@pytest.mark.parametrize(
    "wrong", ["<WallTime>1h</WallTime>", "<Walltime/>", "<RuntimeEnvironment/>", "<NodeAccess>x</NodeAccess>"]
)
def test_a_refusal_of_an_element_names_its_line(wrong):
    text = adl(resources=f"\n\n{wrong}\n")
    line = text.split("\n").index(wrong) + 1
    with pytest.raises(RoostError, match=f"^line {line} of the ADL: "):
        parse(text)
