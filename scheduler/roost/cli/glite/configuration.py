"""The configuration files of gLite's commands, which are written as JDL is."""

from roost.client.reading import read_file
from roost.dialects.jdl import syntax, vocabulary
from roost.dialects.jdl.syntax import Record
from roost.model.text import decode

_USED = ("wmproxyendpoints", "outputstorage", "delegationid")
#: Of `JdlDefaultAttributes`. The others are for services that there are not, and the VO is the credential's.
_DEFAULTS = vocabulary.JOB.keys() - {"virtualorganisation", "virtualorganization", "type", "jobtype"}


def parse(path: str) -> Record:
    return syntax.parse(decode(read_file(path), path), path)


def read(paths: list[str]) -> dict[str, list[str]]:
    """The texts of each setting, by its name in lower case. A later file overrules an earlier one."""
    settings = {}
    for path in paths:
        record = _section(parse(path), "wmsclient")
        for key in record.values.keys() & _USED:
            values = value if isinstance(value := record.values[key], list) else [value]
            if not all(isinstance(text, str) for text in values):
                raise record.error(key, f"{record.name(key)} must be text in double quotes")
            settings[key] = [str(text) for text in values if text]
    return settings


def jdl_defaults(path: str) -> Record:
    record = _section(_section(parse(path), "wmsclient"), "jdldefaultattributes")
    record.values = {key: value for key, value in record.values.items() if key in _DEFAULTS}
    return record


def _section(record: Record, key: str) -> Record:
    return inner if isinstance(inner := record.values.get(key), Record) else record
