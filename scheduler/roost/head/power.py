"""Runs the site's start and stop commands, and enrols the machines that they make."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NoReturn

from msgspec import DecodeError, json

from roost import service
from roost.core.power import Command, Power, PowerState, Switch
from roost.head.engine import Engine
from roost.isolation import commands
from roost.model.errors import RoostError
from roost.model.node import Certificate
from roost.store import notes
from roost.wire import pki
from roost.wire.enrolment import Enrolled, Token

log = logging.getLogger(__name__)

_AT_ONCE = 16
#: Looking for demand takes at most one part in this many of the head's time.
_RESTRAINT = 20


class Switchboard:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._place = engine.tenure.home / notes.FILE
        try:
            saved = notes.read(engine.tenure.home, notes.POWER) or b"{}"
            self.power = Power(
                engine.scheduler,
                json.decode(saved, type=PowerState, dec_hook=lambda kind, value: kind(value)),
            )
        except DecodeError as error:
            raise RoostError(
                f"{self._place} is damaged: {error}; without it, the head learns afresh"
            ) from None
        self._saved = self._encoded()
        self._saving = asyncio.Lock()
        self._threads = ThreadPoolExecutor(_AT_ONCE, "power")
        self._turns = asyncio.Semaphore(_AT_ONCE)
        #: By name, the key that a token was spent on, and the answer, in case that was lost on its way.
        self._answers: dict[str, tuple[bytes, Enrolled]] = {}

    def switch(self, name: str) -> Switch | None:
        return self.power.state.switches.get(name)

    async def run(self) -> NoReturn:
        engine, config = self._engine, None
        while True:
            spent = 0.0
            if self.power.state.switches or config is not engine.config:
                config = engine.config
                await engine.committed()  # So that only jobs that found no room count as demand.
                began = time.monotonic()
                for command in self.power.step(engine.config.members, time.time()):
                    if link := engine.workers.get(command.node):
                        link.abort()
                    service.spawn(self._carry_out(command))
                spent = time.monotonic() - began
                await self._save_if_possible()
            await asyncio.sleep(max(1, spent * _RESTRAINT))

    def objection(self, name: str, certificate: Certificate) -> str:
        """Why this worker is not to be served."""
        member, switch = self._engine.config.members[name], self.switch(name)
        if certificate.enrolled != bool(member.model):
            return f"{name} must {'' if member.model else 'not '}have enrolled with a token"
        if self.power.is_going_down(name, time.time()):
            return f"{name} is being switched off"
        if switch and member.model and switch.certificate not in (None, certificate.serial):
            self.power.note_stray(name, time.time())
            return f"its certificate is that of an earlier {name}"
        return ""

    async def enrol(self, name: str, token: Certificate, public_key: bytes) -> Enrolled:
        switch, config = self.switch(name), self._engine.config
        if (
            not switch
            or switch.phase != "starting"
            or switch.token != token.serial
            or name not in config.members
        ):
            self.power.note_stray(name, time.time())
            raise RoostError("the token has been used, or has expired")
        if not switch.certificate:
            try:
                chain = self._sign(public_key, name, "worker")
            except ValueError:
                raise RoostError("that is not an elliptic-curve public key") from None
            switch.certificate, switch.model = pki.serial(chain), config.members[name].model
            self._answers[name] = public_key, Enrolled(chain, config.models[switch.model])
            log.info("%s has enrolled", name)
        spent_on, answer = self._answers.get(name, (None, None))
        if answer is None or spent_on != public_key:
            raise RoostError("the token has been used")
        await self._save()
        return answer

    async def _carry_out(self, command: Command) -> None:
        async with self._turns:
            try:
                problem = await self._run(command)
            except (RoostError, ValueError) as error:  # The second is a damaged key, or a NUL in a secret.
                problem = f"could not be run: {error}"
        if problem:
            log.warning("the %s command of %s %s", command.verb, command.node, problem)
        self.power.finished(command, problem, time.time())

    async def _run(self, command: Command) -> str:
        config, name = self._engine.config, command.node
        if not (switch := self.switch(name)):
            return ""
        secrets, settings = service.read_secrets(config), switch.settings
        if command.verb == "start" and switch.model:
            key = pki.new_key()
            chain = self._sign(pki.public_key(key), name, "enrol")
            head, *standby = config.heads
            token = Token(name, head, _read(config.credentials.ca), key, chain, *standby)
            secrets["ROOST_TOKEN"] = str(token)
            switch.token = pki.serial(chain)
        if command.verb == "start":
            await self._save()  # A machine that the head could forget would never be stopped.
        await self._engine.tenure.confirm()
        log.info("%s %s", "starting" if command.verb == "start" else "stopping", name)
        text = settings.start_command if command.verb == "start" else settings.stop_command
        variables = {"ROOST_NODE": name, "HOME": config.state_dir}
        return await asyncio.get_running_loop().run_in_executor(
            self._threads, commands.run, text, variables, secrets, settings.boot_time
        )

    def _sign(self, public_key: bytes, name: str, kind: str) -> bytes:
        """With the intermediate's certificate after it."""
        if not (signer := self._engine.config.enrolment):
            raise RoostError("the head has no key to enrol machines with")
        intermediate = _read(signer.certificate)
        return pki.sign(_read(signer.key), intermediate, public_key, name, [kind]) + intermediate

    def _encoded(self) -> bytes:
        return json.encode(self.power.state, enc_hook=int)

    async def _save(self) -> None:
        async with self._saving:
            if (content := self._encoded()) != self._saved:
                try:
                    await asyncio.to_thread(notes.write, self._engine.tenure.home, notes.POWER, content)
                except (OSError, RoostError) as error:
                    raise RoostError(f"cannot write to {self._place}: {error}") from None
                self._saved = content

    async def _save_if_possible(self) -> None:
        try:
            await self._save()
        except RoostError as error:
            log.error("%s", error)


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise RoostError(f"cannot read {path}: {error.strerror}") from None
