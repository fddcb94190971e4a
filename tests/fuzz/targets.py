"""The parsers that are fuzzed."""

from collections.abc import Callable
from typing import NamedTuple

from tests.fuzz import formats, languages, seeds


class Target(NamedTuple):
    harness: Callable
    texts: Callable
    #: The parser's files, from which its dictionary comes.
    sources: tuple
    #: Of CPU time, unless the command line says otherwise.
    seconds: int = 600
    #: Further files whose coverage guides the fuzzer.
    beyond: tuple = ("core/admission.py", "model/*.py", "transfer/routing.py")

    def seeds(self):
        found = (text if isinstance(text, bytes) else text.encode(errors="replace") for text in self.texts())
        return list(dict.fromkeys(found))


TARGETS = {
    "classad": Target(languages.expression, seeds.expression, ("classad/**/*.py",)),
    "submit": Target(languages.submit, seeds.submit, ("dialects/htcondor/*.py",)),
    "dag": Target(languages.dag, seeds.dag, ("dialects/htcondor/dag/*.py",)),
    "pbs": Target(languages.pbs, seeds.pbs, ("dialects/pbs/*.py",)),
    "jdl": Target(languages.jdl, seeds.jdl, ("dialects/jdl/*.py",)),
    "adl": Target(languages.adl, seeds.adl, ("dialects/arc/*.py",)),
    "xrsl": Target(languages.adl, seeds.xrsl, ("dialects/arc/xrsl.py",), 60),
    "values": Target(formats.value, formats.value_seeds, ("model/units.py", "dialects/pbs/criteria.py"), 30),
    "swf": Target(formats.swf, formats.swf_seeds, ("simulate/swf.py",), 15),
    "variables": Target(formats.variables, formats.variables_seeds, ("config/*.py",), 60),
    "trust": Target(formats.trust, formats.trust_seeds, ("ce/identity/namespaces.py",), 15),
    "voms": Target(formats.voms_attributes, formats.voms_seeds, ("ce/identity/attributes.py",), 15),
    "request": Target(formats.request, formats.request_seeds, ("model/spec.py", "model/files.py"), 60),
}
