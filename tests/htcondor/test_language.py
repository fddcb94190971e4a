"""Macros, conditionals, includes and queue statements, beyond the recorded cases."""

import htcondor2
import pytest

from roost.dialects.htcondor.evaluation import integer
from roost.dialects.htcondor.submit import translate
from roost.model.errors import InputError

DEFINITIONS = (
    'f = /a/b/c.tar.gz\nn = 2 + 3\nk = f\nl = x, y ,z\nq = "w.x"\ns = 1\ns = $(s) 2\ns += 3\nblank =\n'
)
REFERENCES = """$(s)
    $($(k)) $(DOLLAR)(f) $(none:(a)) $(blank:d) $(F) $int(n) $FOO(n) $INT(n) $INT(n,%04d) $INT(2*3)
    $INT(true) $INT(n,%X) $INT(-7.9) $REAL(n) $REAL(n,%g) $REAL(0.1,%8.3e) $EVAL(n) $EVAL(1.5) $EVAL(q)
    $STRING(q) $STRING(f,%15s) $CHOICE(1,l) $CHOICE(2,a,b,c) $SUBSTR(f,n) $SUBSTR(f,-6,-3) $SUBSTR(none,1)
    $BASENAME(f) $BASENAME(f,.tar.gz) $DIRNAME(f) $Fn(.rc) $Fp(abc) $Fx(abc) $Fn(q) $ENV(ROOST_NONE:d)"""
LETTERS = [
    "",
    "p",
    "pb",
    "d",
    "dd",
    "db",
    "n",
    "x",
    "xb",
    "nx",
    "pn",
    "px",
    "dn",
    "dnx",
    "qa",
    "qan",
    "w",
    "N",
]


@pytest.mark.parametrize("reference", [*REFERENCES.split(), *(f"$F{letters}(f)" for letters in LETTERS)])
def test_macros_expand_as_in_htcondor(folder, reference):
    text = f"{DEFINITIONS}shell = [{reference}]\n"
    assert folder.job(text).arguments[1] == htcondor2.Submit(text).expand("shell")


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("defined a", True),
        ("defined b", False),
        ("!defined $(b)", True),
        ("$(b)", False),
        ("! $(a)", False),
        ("version < 9.0", False),
        ("version >= 23.0.1", True),
        ("$(a) > 1 && true", True),
        ("! No", True),
    ],
)
def test_conditions(folder, condition, holds):
    job = folder.job(f"a = 2\nif {condition}\narguments = y\nelse\narguments = n\nendif")
    assert job.arguments == ("y" if holds else "n",)


@pytest.mark.parametrize(
    ("queue", "expected"),
    [
        ("a in x y", ["x-", "y-"]),
        ("2 a in(x)", ["x-", "x-"]),
        ("a in [::2] (x, y, z)", ["x-", "z-"]),
        ("a,b from (\n x y z\n lonely\n p,,q\n)", ["x-y z", "lonely-", "p-,q"]),
        ("a b from units", ["x, y-z"]),
        ("a matching files *.dat d*", ["1.dat-", "2.dat-"]),
        ("a matching [1:] *.dat 1.* d*", ["2.dat-", "dir/-"]),
        ("a from /bin/echo 'x  y' |", ["x  y-"]),
        ("$INT(two) a in (x)", ["x-", "x-"]),
    ],
)
def test_queue_forms(folder, queue, expected):
    for name in ("2.dat", "1.dat", "dir/f"):
        folder.write(name, "")
    folder.write("units", "\ufeffx, y\x1fz\r\n\r\n")
    assert [
        job.arguments[1] for job in folder.jobs(f"two = 1+1\nshell = $(a)-$(b)\nqueue {queue}")
    ] == expected


def test_includes(folder):
    text = "include ifexist : gone\ninclude : /bin/echo a=1 |\ninclude command into kept : /bin/echo b=2\n"
    assert folder.job(text + "arguments = $(a)$(b)").arguments == ("12",)
    folder.write("kept", "b = 3")
    assert folder.job(text + "arguments = $(a)$(b)").arguments == ("13",)


def test_the_file_beats_the_command_line_and_says_so(folder):
    result = folder.translate("a = file\narguments = $(a) $(b)\nqueue", assignments=["a=1", "b = 2", "c=3"])
    assert result.arrays[0].spec.arguments == ("file", "2")
    assert result.notes == [
        "command line:3: nothing uses c",
        "job.sub:2: this replaces the value that the command line gives a",
    ]


DOUBLING = "".join(f"m{n + 1} = $(m{n})$(m{n})\n" for n in range(40))
MISTAKES = [
    ("output = o\n\n", 2, "no queue statement"),
    ("queu", 2, "did you mean queue"),
    ("queue ten", 2, "not a number"),
    ("queue 10000001", 2, "limited to"),
    ("queue v in (a) b", 2, "nothing may follow"),
    ("queue v in [::0] (a)", 2, "must be at least 1"),
    ("queue v from /bin/false |", 2, "failed with status 1"),
    ("queue v from $(Cluster)", 2, "named after a job's id"),
    ("include command : echo $(Cluster)", 2, "named after a job's id"),
    (
        "+WantCheckpointSignal = true\nuniverse = parallel\nmachine_count = 2\nqueue",
        2,
        "takes no checkpoints",
    ),
    ("queue v from /dev/zero", 2, "limited to"),
    ("arguments = $INT(Process)\nqueue 2000000", 3, "may differ"),
    ("a = $(b)\nb = $(a)\narguments = $(a)\nqueue", 4, "circle"),
    (DOUBLING + "arguments = $(m40)\nqueue", 42, "too many macro expansions"),
    ("a = xx\n" + "a = $(a)$(a)\n" * 40, 25, "more than 8MB"),
    ("include : job.sub", 1, "circle"),
    ("else", 2, "has no if"),
    ("if true\nelse\nelif true\nendif", 4, "after else"),
    ("if maybe\nendif", 2, "neither true nor false"),
    ("x @=end\n1", 2, "never closed"),
    ("use feature : gpus", 2, "only use template"),
    ("output = $INT(Cluster,%05d)\nqueue", 2, "chosen after submission"),
    ("output = $INT(1,%s)\nqueue", 2, "not a format"),
    ("+a.b = 1\nqueue", 2, "attribute's name"),
]


@pytest.mark.parametrize(("text", "line", "words"), MISTAKES, ids=[words for *_, words in MISTAKES])
def test_mistakes_name_their_line(folder, text, line, words):
    folder.write("job.sub", "include : job.sub")
    with pytest.raises(InputError, match=words) as caught:
        folder.translate(text)
    assert (caught.value.file, caught.value.line) == ("job.sub", line)


def test_text_that_is_not_utf8_is_refused():
    with pytest.raises(InputError, match=r"job.sub:2: .*UTF-8"):
        translate(b"executable = x\n# bl\xe5\nqueue", "job.sub", folder="/", environ={})


def test_an_item_with_too_few_fields_is_pointed_out(folder):
    folder.write("items", "name,age\nann,1\nbob;2\n")
    (note,) = folder.translate("arguments = $(name) $(age)\nqueue name, age from [1:] items\n").notes
    assert "item 3 has no value for age" in note


def test_a_number_may_end_in_any_space():
    assert integer("2 \x1f") == 2
