from roost import service
from roost.config.daemons import HeadConfig
from roost.head.server import serve

service.run(HeadConfig, serve)
