import pytest

from roost.dialects.htcondor.submit import translate
from roost.model import template


class Folder:
    """A submit folder that holds the script `prog`."""

    def __init__(self, path):
        self.path = path
        self.write("prog", "#!/bin/sh\n", 0o755)

    def write(self, name, content, mode=0o644):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        file.chmod(mode)

    def translate(self, text, environ=None, assignments=(), prefix="executable = prog\n"):
        data = (prefix + text).encode()
        return translate(
            data, "job.sub", folder=str(self.path), environ=environ or {}, assignments=assignments
        )

    def jobs(self, text, **options):
        """Each job's own specification, as submission 7."""
        arrays = self.translate(text, **options).arrays
        rows = [(array.spec, row) for array in arrays for row in array.rows or [()] * array.count]
        return [template.fill(spec, template.member_values(7, n, row)) for n, (spec, row) in enumerate(rows)]

    def job(self, text, **options):
        (spec,) = self.jobs(text + "\nqueue\n", **options)
        return spec


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
