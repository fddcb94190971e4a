from roost import service
from roost.config.daemons import WorkerConfig
from roost.worker.server import serve

service.run(WorkerConfig, serve)
