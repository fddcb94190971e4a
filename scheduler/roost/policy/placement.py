"""One round of placement: who starts where, who makes way, and which nodes are kept for whom."""

from typing import Protocol

from roost.model.job import Jobs, State
from roost.model.parallel import Portion
from roost.model.spec import Chunk
from roost.policy import gangs, preemption, search
from roost.policy.backlog import Narrow
from roost.policy.board import Board
from roost.policy.claims import Claim, opening
from roost.policy.fleet import Kind, Node, fits
from roost.policy.layout import Plan, allocation
from roost.policy.lines import Line
from roost.policy.masks import bits
from roost.policy.patience import Patience
from roost.policy.shares import Account


class Actions(Protocol):
    """Each must bring the board up to date before it returns."""

    def start(self, jobs: Jobs, node: str, grant: Chunk, now: float) -> None:
        """The first job of the range."""

    def start_gang(
        self, jobs: Jobs, hosts: tuple[str, ...], portions: tuple[Portion, ...], now: float
    ) -> None: ...

    def suspend(self, jobs: Jobs, reason: str, now: float) -> None: ...

    def resume(self, jobs: Jobs, now: float) -> None: ...

    def evict(self, jobs: Jobs, reason: str, now: float, grace: int | None) -> None: ...


class Round:
    def __init__(self, board: Board, actions: Actions, now: float, most: int) -> None:
        self._board, self._actions, self._now, self._left = board, actions, now, most
        self._shapes, self._backlog, self._claims = board.shapes, board.backlog, board.claims
        self._eligible = 0
        #: Shapes that a quota has turned down in this round, and those for which no node could be kept.
        self._refused = self._unclaimable = 0
        #: Whether it has swept the hopeful shapes, and whether nothing has started since.
        self._has_swept = self._is_swept = False

    def run(self) -> bool:
        """Returns whether it stopped at its number of steps. The next round then carries on."""
        board, freed = self._board, self._board.fleet.freed
        unmatched = self._shapes.match(self._now, self._left)
        self._eligible = board.eligible()
        self._shapes.swept &= self._shapes.hopeful
        for patience in (self._shapes.starting, self._shapes.keeping, self._shapes.preempting):
            patience.begin_round(self._shapes.matched)
        board.shares.advance(self._now)
        if self._claims.mask & ~self._eligible or board.gates.paused_owners:
            for claim in [claim for claim in self._claims.all if self._is_held_back(claim.line)]:
                self._claims.drop(claim)
        if board.preemptors:
            self._preempt()
        while self._left > 0:
            if self._shapes.gangs and freed:
                self._tend_gangs()
            # Small holes are filled first, which leaves the large ones to the jobs that need them. Gateways come last.
            for node in sorted(freed, key=lambda node: (node.forwards_to, node.room[0])):
                del freed[node]
                failures = self._fill(node)
                if self._left <= 0:
                    freed[node] = None
                    return True
                self._left -= failures  # Only now, or the next round would begin with the same ones.
            self._fill(None)
            if not freed:
                break
        return unmatched or self._left <= 0

    def _is_held_back(self, line: Line) -> bool:
        return (
            not self._eligible >> line.bit & 1 or line.party.account.user in self._board.gates.paused_owners
        )

    def _fill(self, node: Node | None) -> int:
        """Start jobs in order while any fits this node, or is hopeful of another. Returns how many shapes failed."""
        shapes, now = self._shapes, self._now
        passed_over = 0
        if node and (node.claims or node.owed):
            self._honour(node)
        while self._left > 0 and (node is None or node.is_open):
            fitting = search.fitting(self._board, node, now) & ~passed_over if node else 0
            here = fitting & self._eligible
            if node and here & self._claims.mask and self._start_claimant(node, here):
                continue
            barred = self._refused | shapes.thrift.resting
            mask = (here | shapes.hopeful & self._eligible) & ~barred
            line = self._backlog.first(mask, narrow=shapes.starting.narrow)
            if line is None:
                # What fits here is held back by something else. It may start when that changes.
                shapes.hopeful |= fitting
                break
            flag = 1 << line.bit
            if line.shape.layout:
                if not self._offer_to_gang(line):
                    shapes.hopeful ^= flag
                    _note_failure(shapes.starting, line)
                continue
            if node and not shapes.hopeful & flag and not line.shape.demand.rank:
                grant = search.offer_on(node, line, now)
                match = (node, grant) if grant else None
            else:
                match = search.best(self._board, line.shape, line.party, now)
            if match is None:
                passed_over |= flag
                self._give_up(line, flag)
            elif not self._gives_way(line, match[0]):
                self._start(line, *match)
        return passed_over.bit_count()

    def _give_up(self, line: Line, flag: int) -> None:
        """The line's job did not fit. That tries no one's patience if a sweep of the masks would have told."""
        shapes = self._shapes
        if self._is_swept or flag & (shapes.starting.unsure | ~shapes.hopeful):
            _note_failure(shapes.starting, line)
        if line.shape.demand.payer:
            self._refused |= flag
        if shapes.hopeful & flag:
            shapes.hopeful ^= flag
            self._left -= 1
            if not self._has_swept:
                self._sweep()
        elif line.shape.demand.payer:
            shapes.hopeful |= flag  # Its quota may allow it a node with less memory for each core.

    def _sweep(self) -> None:
        """Rule out the hopeful shapes that fit nowhere, if it is quicker to go through the nodes than through them."""
        shapes, board = self._shapes, self._board
        many = (shapes.hopeful & self._eligible & ~(shapes.swept & shapes.starting.unsure)).bit_count()
        if many > 1 and many > sum(len(kind.open) for kind in board.fleet.kinds.values()) // 8:
            self._has_swept = self._is_swept = True
            shapes.hopeful &= search.fitting_anywhere(board, self._now) | shapes.gangs
            shapes.swept = shapes.hopeful

    def _start(self, line: Line, node: Node, grant: Chunk) -> None:
        if line.claims:
            self._claims.drop(self._claims.of(line)[-1])
        self._launch(line, node, grant)

    def _launch(self, line: Line, node: Node, grant: Chunk) -> None:
        self._left -= 1
        self._note_start(line)
        self._actions.start(self._backlog.next_of(line), node.name, grant, self._now)

    def _note_start(self, line: Line) -> None:
        self._is_swept = False
        self._shapes.assure(line.shape)

    def _tend_gangs(self) -> None:
        """Nodes have gained room. First come the gangs that have nodes kept for them."""
        board, now = self._board, self._now
        for claim in list(self._claims.gangs):
            find = (
                gangs.on_own_nodes if self._shapes.thrift.resting >> claim.line.bit & 1 else gangs.startable
            )
            if plan := find(board, claim.line, now):
                self._start_gang(claim.line, plan)
            elif not gangs.improve(board, claim, now):
                self._claims.drop(claim)
                self._shapes.may_preempt &= ~(1 << claim.line.bit)
        self._shapes.hopeful |= gangs.might_fit(board, now)

    def _offer_to_gang(self, line: Line) -> bool:
        """Whether it has started, or something was done for a job that it was about to pass."""
        self._left -= 1
        plan = gangs.startable(self._board, line, self._now)
        if plan is None:
            return False
        samples = {node.kind: node for node in sorted(plan, key=lambda node: not node.claims)}
        if not any(self._gives_way(line, node) for node in samples.values()):
            self._start_gang(line, plan)
        return True

    def _start_gang(self, line: Line, plan: Plan) -> None:
        for claim in self._claims.of(line):
            self._claims.drop(claim)
        self._note_start(line)
        self._actions.start_gang(self._backlog.next_of(line), *allocation(plan), self._now)

    def _keep_for_gang(self, line: Line) -> None:
        """If other gangs have the nodes that it needs, no later one gets any: it could wait for ever."""
        board, shapes, now = self._board, self._shapes, self._now
        if plan := gangs.startable(board, line, now):
            self._start_gang(line, plan)
        elif not (claim := gangs.to_wait_for(board, line, now)):
            shapes.stuck |= 1 << line.bit
            _note_failure(shapes.keeping, line)
            if self._claims.gangs and search.has_prospects(board, line.shape, now):
                shapes.stuck |= shapes.gangs & board.suited(line.shape.kinds)
        elif line.party.has_room(claim.grant, line.shape.demand.licences):
            self._keep(claim)
        else:
            self._keep_none(line)

    def _keep(self, claim: Claim) -> None:
        self._claims.add(claim)
        self._shapes.keeping.end_lap(claim.line.party.account.user)

    def _keep_none(self, line: Line) -> None:
        self._unclaimable |= 1 << line.bit
        _note_failure(self._shapes.keeping, line)

    def _against(self, flag: int) -> Narrow:
        """For finding the rivals of that shape, which itself always counts."""
        return lambda user, mask: self._shapes.keeping.narrow(user, mask & ~flag) | mask & flag

    def _honour(self, node: Node) -> None:
        """First the jobs that the node is kept for, then those that were suspended on it."""
        now, kind = self._now, node.kind
        assert kind or not node.claims
        for claim in node.claims[:]:
            shape = claim.line.shape
            if claim.lead:
                continue
            if kind not in search.kinds_for(self._board, shape, now):
                self._claims.drop(claim)
            elif fits(claim.need, node.room) and shape.rank(node, node.room, now) is not None:
                self._claims.drop(claim)
                self._launch(claim.line, node, claim.grant)
            elif self._is_futile(claim):
                self._claims.drop(claim)
                self._unclaimable |= 1 << shape.bit
                self._shapes.may_preempt &= ~(1 << shape.bit)
        if node.owed:
            self._resume(node)

    def _is_futile(self, claim: Claim) -> bool:
        node = claim.node
        assert node.kind
        if claim.evicting:
            return not any(tenant.phase == "leaving" for tenant in node.tenants.values())
        refused = claim.line.shape.rank(node, node.kind.whole, self._now) is None
        return refused or not fits(claim.need, opening(node, claim.need)[1])

    def _resume(self, node: Node) -> None:
        promised = sum(claim.need[0] for claim in node.claims)
        suspended = [tenant for tenant in node.tenants.values() if tenant.phase == "suspended"]
        for tenant in sorted(suspended, key=lambda t: (-t.party.queue.priority, t.jobs.started)):
            if node.up and tenant.grant.cpus <= node.room[0] - promised:
                self._actions.resume(tenant.jobs, self._now)

    def _start_claimant(self, node: Node, here: int) -> bool:
        """A job that has a node kept for it was first in line, so it takes any that is ready sooner."""
        for bit in bits(here & self._claims.mask):
            line = self._claims.by_bit[bit][0].line
            if grant := search.offer_on(node, line, self._now, self._claims.of(line)[-1].grant):
                self._start(line, node, grant)
                return True
        return False

    def _gives_way(self, line: Line, node: Node) -> bool:
        """Whether something was done for a job that this one was about to pass."""
        if line.claims:
            return False
        if (line.party.quotas or line.shape.demand.licences) and self._saves_up(line):
            return True
        return self._keeps_node(line, node)

    def _saves_up(self, line: Line) -> bool:
        """A job would starve if later ones took each part of a quota as it came free."""
        shapes, flag = self._shapes, 1 << line.bit
        account: Account | None = line.party.account
        while account:
            for quota in account.quotas:
                if (
                    quota.saving
                    or not (part := quota.part(line.shape))
                    or quota.queue not in (None, line.party.queue_name)
                ):
                    continue
                rivals = quota.above(quota.limit - quota.used - part, shapes) & ~quota.above(
                    quota.limit, shapes
                )
                while rivals & self._eligible & ~flag:
                    mask = rivals & self._eligible | flag
                    rival = self._backlog.first(
                        mask, unclaimed=True, within=account, despite=quota, narrow=self._against(flag)
                    )
                    if rival is None or rival.bit == line.bit:
                        break
                    if search.has_prospects(self._board, rival.shape, self._now):
                        quota.saving = rival.shape
                        shapes.keeping.end_lap(rival.party.account.user)
                        self._board.shares.touch(line.party.account)
                        return True
                    rivals ^= 1 << rival.bit
                    _note_failure(shapes.keeping, rival)
            account = account.parent
        return False

    def _keeps_node(self, line: Line, node: Node) -> bool:
        board, kind, now = self._board, node.kind, self._now
        assert kind
        rivals = 0 if node.claims or node.owed else self._single_rivals(kind)
        if self._shapes.gangs:
            rivals = rivals & ~self._shapes.gangs | self._gang_rivals(kind)
        if not rivals:
            return False
        # A gang whose layouts alone put its user in debt would otherwise never be given nodes to wait for.
        resting = self._shapes.thrift.resting & ~self._shapes.tagged("plain gang")
        rivals &= self._eligible & ~(self._unclaimable | self._refused | resting)
        if kind.bookings:
            rivals &= ~self._shapes.shut_out(kind, now)
        flag = 1 << line.bit
        if not rivals & ~flag:
            return False
        rival = self._backlog.first(rivals | flag, unclaimed=True, narrow=self._against(flag))
        if rival is None or rival.bit == line.bit:
            return False
        if rival.shape.layout:
            self._keep_for_gang(rival)
        elif board.fleet.freed and (match := search.best(board, rival.shape, rival.party, now)):
            self._start(rival, *match)
        elif rival.shape.rank(node, kind.whole, now) is not None and (
            claim := search.to_wait_for(board, rival, node, now)
        ):
            self._keep(claim)
        else:
            self._keep_none(rival)
        return True

    def _single_rivals(self, kind: Kind) -> int:
        """The shapes for which a node of the kind may be kept. Claims on nodes that a job cannot use do not count."""
        if self._claims.draining < (most := self._board.most_claims):
            return kind.shapes
        if not most or kind in self._claims.kinds:
            return 0
        return kind.shapes & ~self._board.suited(self._claims.kinds)

    def _gang_rivals(self, kind: Kind) -> int:
        """Likewise. A gang counts once, among gangs, however many nodes it needs."""
        board, claims, shapes = self._board, self._claims, self._shapes
        rivals = kind.shapes & shapes.gangs & ~(shapes.stuck | claims.mask)
        if len(claims.gangs) < (most := board.most_claims):
            return rivals
        kinds = (kind for claim in claims.gangs for kind in claim.line.shape.kinds)
        return rivals & ~board.suited(kinds) if most else 0

    def _preempt(self) -> None:
        board, shapes, now = self._board, self._shapes, self._now
        highest = max(board.rules.queue(name).priority for name in board.preemptors)
        for node in board.fleet.freed:
            if node.kind and (node.guests or any(c.line.party.queue.priority < highest for c in node.claims)):
                shapes.may_preempt |= node.kind.shapes
            elif node.kind:
                shapes.may_preempt |= search.fitting(board, node, now) | node.kind.shapes & shapes.gangs
        preempting = self._eligible & sum(shapes.tagged("queue", name) for name in board.preemptors)
        for bit in bits(preempting & shapes.may_preempt & self._claims.mask & ~shapes.thrift.resting):
            for claim in [claim for claim in self._claims.by_bit.get(bit, ()) if not claim.evicting]:
                if claim in self._claims.all:
                    self._claims.drop(claim)
                    if not self._make_room(claim.line):
                        self._claims.add(claim)
        while self._left > 0 and (
            line := self._backlog.first(
                preempting & shapes.may_preempt & ~shapes.thrift.resting,
                unclaimed=True,
                narrow=shapes.preempting.narrow,
            )
        ):
            if line.shape.layout:
                if not self._offer_to_gang(line) and (
                    line.claims or not (self._saves_up(line) or self._make_room(line))
                ):
                    self._preempt_none(line)
            elif match := search.best(board, line.shape, line.party, now):
                self._start_in_turn(line, *match)
            elif not self._saves_up(line) and not self._make_room(line):
                self._preempt_none(line)

    def _preempt_none(self, line: Line) -> None:
        self._shapes.may_preempt &= ~(1 << line.bit)
        _note_failure(self._shapes.preempting, line)

    def _start_in_turn(self, line: Line, node: Node, grant: Chunk) -> None:
        """The right to preempt gives a job no lead where there is room."""
        board, now = self._board, self._now
        first = self._backlog.first(search.fitting(board, node, now) & self._eligible | 1 << line.bit)
        if first and first is not line and (match := search.best(board, first.shape, first.party, now)):
            if not self._gives_way(first, match[0]):
                self._start(first, *match)
        elif not self._gives_way(line, node):
            self._launch(line, node, grant)

    def _make_room(self, line: Line) -> bool:
        if line.shape.layout:
            found = gangs.to_preempt(self._board, line, self._now)
        else:
            plan = preemption.plan(self._board, line, self._now)
            found = (plan.claim, [plan]) if plan else None
        if found is None:
            return False
        for plan in found[1]:
            self._clear(plan, f"preempted by a job of queue {line.party.queue_name}")
        self._claims.add(found[0])
        self._shapes.preempting.end_lap(line.party.account.user)
        self._left -= 1
        return True

    def _clear(self, plan: preemption.Plan, reason: str) -> None:
        node, now = plan.claim.node, self._now
        for claim in [claim for claim in node.claims if not claim.evicting]:
            self._claims.drop(claim)
        for tenant in plan.suspend:
            self._actions.suspend(tenant.jobs, reason, now)
        for tenant in plan.requeue:
            if tenant.jobs.state is not State.STOPPING and tenant.jobs.on_node:  # A gang is met on each host.
                self._actions.evict(tenant.jobs, reason, now, tenant.party.queue.grace)
        self._board.fleet.freed[node] = None


def _note_failure(patience: Patience, line: Line) -> None:
    patience.note_failure(line.party.account.user, 1 << line.bit, line.shape.take_weight())
