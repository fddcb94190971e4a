"""`roost check-config`."""

from roost.cli import options
from roost.client.reading import read_file
from roost.config.daemons import SCHEMAS
from roost.config.parse import parse


def check_config(arguments: list[str]) -> int:
    parser = options.parser("check-config", "  roost check-config worker /etc/roost/worker.yml")
    parser.add_argument("daemon", choices=SCHEMAS, help="whose it is")
    parser.add_argument("file", metavar="FILE", help="in YAML")
    given = parser.parse_args(arguments)
    parse(read_file(given.file), given.file, SCHEMAS[given.daemon])
    return 0
