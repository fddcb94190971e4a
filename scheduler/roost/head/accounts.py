"""Asks workers whether a user has an account on them. A worker that does not answer counts as having it."""

import asyncio
import time
from contextlib import suppress

from roost.head.engine import Engine
from roost.policy.demand import Demand
from roost.policy.fleet import Node
from roost.policy.layout import Layout
from roost.policy.matching import Matcher
from roost.wire.messages import AccountChecked, CheckAccount

_PATIENCE = 2
#: How long a yes is remembered.
_TRUST_SECONDS = 600


class Accounts:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        #: By user, a worker that has the account, and until when that is believed.
        self._known: dict[str, tuple[str, float]] = {}
        self._questions: dict[tuple[str, str], asyncio.Future[str]] = {}

    def answered(self, node: str, answer: AccountChecked) -> None:
        if question := self._questions.pop((node, answer.user), None):
            question.set_result(answer.problem)

    async def problem(self, user: str, demand: Demand) -> str:
        """Why none of the workers that suit the demand can run the user's jobs, or "" if one may."""
        fleet, now = self._engine.scheduler.board.fleet, time.time()
        matcher = Layout(demand).parts[0] if demand.gang else Matcher(demand)

        def suits(node: Node) -> bool:
            return bool(node.kind) and (matcher.volatile or matcher.rank(node, node.room, now) is not None)

        name, until = self._known.get(user, ("", 0))
        if now < until and (node := fleet.node(name)).kind and matcher.suits(node.kind, now) and suits(node):
            return ""
        kinds = [kind for kind in fleet.kinds.values() if matcher.suits(kind, now)]
        nodes = (node.name for kind in kinds for node in kind.nodes.values() if suits(node))
        first = next((name for name in nodes if name in self._engine.workers), "")
        if not first or not (problem := await self._ask(user, [first])):
            return ""
        others = [
            node.name for kind in kinds for node in kind.nodes.values() if suits(node) and node.name != first
        ]
        if not fleet.is_known or any(name not in self._engine.workers for name in others):
            return ""
        if others and not await self._ask(user, others):
            return ""
        return f"no suitable worker can run jobs of {user}; {first} says: {problem}"

    async def _ask(self, user: str, nodes: list[str]) -> str:
        """The problem of the last of the nodes, or "" if one of them has none."""
        questions = {}
        for node in nodes:
            if (node, user) not in self._questions:
                self._questions[node, user] = asyncio.get_running_loop().create_future()
            questions[node] = self._questions[node, user]
            if link := self._engine.workers.get(node):
                link.send(CheckAccount(user))
        problem = ""
        for node, question in questions.items():
            problem = ""
            with suppress(TimeoutError):
                async with asyncio.timeout(_PATIENCE):
                    problem = await asyncio.shield(question)
            if not problem:
                self._known[user] = node, time.time() + _TRUST_SECONDS
                break
        return problem
