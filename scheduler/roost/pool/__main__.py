import sys
from pathlib import Path

from roost.pool.folder import PoolFolder
from roost.pool.supervisor import Supervisor

Supervisor(PoolFolder(Path(sys.argv[1]))).run()
