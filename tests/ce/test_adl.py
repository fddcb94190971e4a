"""From a job description to the job model."""

import pytest
from tests.ce.grid import adl

from roost.dialects.arc import adl as parser
from roost.dialects.arc.description import translate
from roost.model.errors import RoostError
from roost.model.node import Sharing
from roost.model.spec import Chunk, JobArray
from roost.transfer.routing import route


def parse(text):
    (element,) = parser.split(text if isinstance(text, bytes) else text.encode())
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
    assert (files.outputs, files.collect, job.folders) == (("a/x", "b/x", "c"), "none", ["a", "b"])


@pytest.mark.parametrize("program", ["/tmp/x", "/tmp/../etc/passwd", "/dev/shm/x", "/etc/passwd"])
def test_an_absolute_executable_is_never_sent(program, tmp_path):
    (array,) = route([JobArray(translate(parse(adl(program=program)), str(tmp_path)))], Sharing(("/",)))
    assert (array.spec.route.moved, array.spec.route.in_place) == (("stdout", "stderr"), False)


def test_what_the_client_marks_optional_may_be_left_out():
    optional = '<RuntimeEnvironment optional="true"><Name>ROOT</Name></RuntimeEnvironment>'
    assert parse(adl(resources=optional)) == parse(adl())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_description_saved_on_windows_reads_the_same(encoding):
    assert parse(adl("echo é\nid").replace("\n", "\r\n").encode(encoding)) == parse(adl("echo é\nid"))


def slots(inside):
    return adl(resources=f"<SlotRequirement>{inside}</SlotRequirement>")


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
    ("list of outputs", adl(outputs=["@list"])),
    ("Path is missing", adl(program="")),
    ("Output is given more than once", adl(application="<Output>b</Output>")),
    ("not well-formed", adl().replace("true", "&#0;id&#0;")),
    ("DOCTYPE", '<!DOCTYPE a [<!ENTITY e "x">]>' + adl()),
    ("expected an ActivityDescription", "<JobDefinition/>"),
    (
        "limited to 1,000 jobs",
        f"<ActivityDescriptions>{'<ActivityDescription/>' * 1001}</ActivityDescriptions>",
    ),
    ("Source is not supported; leave it out", adl(inputs=["a"]).replace("</Name>", "</Name><Source/>")),
    ("Target is not supported", adl(outputs=["a"]).replace("</Name>", "</Name><Target/>")),
    ("did you mean WallTime", adl(resources="<Walltime>1</Walltime>")),
    ("whole number", adl(resources="<WallTime>1h</WallTime>")),
    ("text where elements are expected", slots("4")),
    ("text where elements are expected", adl().replace("</Path>", "</Path> -x")),
    ("TotalCPUTime is not enforced", adl(resources="<TotalCPUTime>5</TotalCPUTime>")),
    ("not the name of a queue", adl(resources="<QueueName>a b</QueueName>")),
    ("one host", slots("<NumberOfSlots>4</NumberOfSlots><SlotsPerHost>2</SlotsPerHost>")),
    ("more than any machine", slots("<NumberOfSlots>9999999999</NumberOfSlots>")),
    ("environment variable", adl(application="<Environment><Name>A=B</Name></Environment>")),
]


@pytest.mark.parametrize(("reason", "text"), REFUSED, ids=[reason for reason, _ in REFUSED])
def test_what_is_not_honoured_is_refused(reason, text):
    with pytest.raises(RoostError, match=reason):
        parse(text)
