from roost import service
from roost.agent.server import serve
from roost.config.daemons import AgentConfig

service.run(AgentConfig, serve)
