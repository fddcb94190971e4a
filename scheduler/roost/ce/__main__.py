from roost import service
from roost.ce.server import serve
from roost.config.daemons import CeConfig

service.run(CeConfig, serve)
