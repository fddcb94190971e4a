# Every target installs what it needs on Debian 12 or 13. Those that need root use sudo.

SHELL := bash
.SHELLFLAGS := -o pipefail -c
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH):/usr/sbin:/sbin
# Each playbook and each test process would compile Roost again.
unexport PYTHONDONTWRITEBYTECODE
# Root leaves no byte code in a user's checkout.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo --preserve-env --set-home env PATH="$(PATH)" PYTHONDONTWRITEBYTECODE=1)
# Most tests spend much of their time waiting, so three run at once even on two cores.
PYTEST := $(BIN)/pytest tests --numprocesses=3 --dist=loadfile
SCENARIOS := qemu containers hosts batch packages
SELECTION := -m 'not campaign'
FAILURES := $(CURDIR)/.cache/failures
INSTALL := lab/install-packages.sh
PROMETHEUS := lab/unpack-prometheus.sh $(BIN)
POSTGRESQL := lab/unpack-postgresql.sh
# What `test-slow` runs once more, with the head's stores in PostgreSQL.
ON_POSTGRESQL := tests/accounting/test_reports.py tests/unit/test_dependencies.py tests/pool/test_backup.py::test_a_dag_goes_on_from_the_backup_and_runs_no_node_beside_itself
IMAGE_TOOLS := mmdebstrap debian-archive-keyring
# ARC 6 has its REST client in a package of its own.
ARC_CLIENTS = nordugrid-arc-client $(if $(shell grep -s '^12' /etc/debian_version),nordugrid-arc-plugins-arcrest)
LAB_TOOLS := $(IMAGE_TOOLS) podman runc netavark iptables nftables iproute2 openssh-client

.PHONY: help demo down check lint test-quick test test-all slow-tools test-slow test-postgresql reference venv
.PHONY: test-containers test-packages test-hosts test-operations test-standby test-standby-all test-batch test-qemu test-qemu-all
.PHONY: chaos fuzz guards limits simulate soak
.PHONY: bench bench-grid bench-htcondor bench-rollout bench-policy bench-portal bench-reports

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18

demo: venv ## Start four containers, roll a site out on them and run a job
	@$(INSTALL) $(LAB_TOOLS)
	@$(AS_ROOT) $(BIN)/python -m lab demo

down: venv ## Remove every lab
	@$(AS_ROOT) $(BIN)/python -m lab down

check: venv ## Linters, types and the quick tests
	@$(INSTALL) git e2fsprogs procps
	$(MAKE) --jobs=2 --output-sync=target lint test-quick

lint: venv
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --cache-dir=.mypy_cache/rollout --follow-untyped-imports --allow-untyped-calls -p plugins -p lab -p benchmarks
	$(BIN)/lint-imports
	$(BIN)/ansible-lint

test-quick: venv
	$(AS_ROOT) $(PYTEST) -m "not slow"

# The scenarios go two at a time, the longest first.
test: venv ## Every test but the long playbook campaigns; a running demo lab is left alone
	$(MAKE) check
	$(MAKE) test-slow
	@mkdir -p .cache && : >$(FAILURES)
	ROOST_FAILURES=$(FAILURES) PYTEST_ADDOPTS="$(SELECTION)" $(MAKE) --jobs=2 --output-sync=target \
		$(addprefix test-,$(SCENARIOS)) || { cat $(FAILURES); exit 1; }

test-all: ## Those too, and every test on the virtual machine
	ROOST_QEMU_TESTS=test $(MAKE) test SELECTION= SCENARIOS="postgresql operations standby-all $(SCENARIOS)"

slow-tools: venv
	@$(INSTALL) $(IMAGE_TOOLS) bindfs time gcc libc6-dev default-jdk-headless e2fsprogs procps openssl curl rsync xauth busybox-static podman runc globus-gridftp-server-progs globus-gass-copy-progs mpich voms-clients slapd ldap-utils glue-schema man-db systemd zsh fish chromium
	@$(INSTALL) $(ARC_CLIENTS)
	@$(PROMETHEUS)
	@$(POSTGRESQL)

test-slow: slow-tools ## The tests that `check` leaves out
	$(AS_ROOT) $(PYTEST) -m slow
	$(AS_ROOT) env ROOST_TEST_STORE=postgresql $(PYTEST:tests=$(ON_POSTGRESQL))

test-postgresql: slow-tools ## Every test of pools and the portal, with the head's stores in PostgreSQL
	$(AS_ROOT) env ROOST_TEST_STORE=postgresql $(PYTEST:tests=tests/pool tests/portal) -m "not sqlite"

test-containers: venv ## Molecule on four containers
	@$(INSTALL) $(ARC_CLIENTS)
	@$(INSTALL) $(LAB_TOOLS)
	@$(PROMETHEUS)
	$(AS_ROOT) $(BIN)/molecule test

test-packages: venv ## Molecule on containers with dnf, apt and fixture packages
	@$(INSTALL) $(LAB_TOOLS)
	$(AS_ROOT) $(BIN)/molecule test --scenario-name packages

test-hosts: venv ## Molecule on containers with firewalls, LDAP and Python 3.9; the installed collection
	@$(INSTALL) $(LAB_TOOLS) git
	$(AS_ROOT) $(BIN)/molecule test --scenario-name hosts

test-operations: venv ## Molecule on containers: upgrade, restore and the other playbooks, under jobs
	@$(INSTALL) $(LAB_TOOLS)
	$(AS_ROOT) $(BIN)/molecule test --scenario-name operations

test-standby: ## Molecule on containers: the move to PostgreSQL, takeovers and a restore, under jobs
	PYTEST_ADDOPTS="-m 'not campaign'" $(MAKE) test-standby-all

test-standby-all: venv ## The same, and the other playbooks with two heads
	@$(INSTALL) $(LAB_TOOLS)
	$(AS_ROOT) $(BIN)/molecule test --scenario-name standby

test-batch: venv ## Molecule on containers: PBS, MPI, scratch and container jobs
	@$(INSTALL) $(LAB_TOOLS) busybox-static
	$(AS_ROOT) $(BIN)/molecule test --scenario-name batch

test-qemu: venv ## Molecule on a virtual machine with Debian 13 and cgroup v2
	@$(INSTALL) $(IMAGE_TOOLS) qemu-system-x86 e2fsprogs openssh-client
	$(AS_ROOT) $(BIN)/molecule test --scenario-name qemu

test-qemu-all: ## The same, with the tests that the containers have run already
	ROOST_QEMU_TESTS=test $(MAKE) test-qemu

guards: venv ## Each test of the threat model fails once its guard is removed
	@$(INSTALL) e2fsprogs procps openssl chromium
	$(AS_ROOT) $(BIN)/python -m tests.guards $(OPTIONS)

fuzz: venv ## Fuzz the parsers; OPTIONS="--target NAME --seconds N" chooses
	@$(BIN)/pip install --quiet --only-binary :all: --requirement requirements/fuzz.txt
	$(AS_ROOT) $(BIN)/python -m tests.fuzz $(OPTIONS)

simulate: venv ## The protocol under seeded faults; OPTIONS="--seed N --count N" chooses
	$(BIN)/python -m tests.simulation --count 200 $(OPTIONS)

limits: venv ## Each stated limit at ten times its size; one user's jobs beside another's floods
	@$(INSTALL) e2fsprogs time
	$(AS_ROOT) $(BIN)/python -m tests.limits $(OPTIONS)

bench: venv ## Every speed target, beside the peers; OPTIONS=--help shows how to run a part
	@$(INSTALL) $(IMAGE_TOOLS) e2fsprogs gcc libc6-dev
	@$(POSTGRESQL)
	@$(BIN)/pip install --quiet --only-binary :all: --requirement requirements/bench.txt
	$(AS_ROOT) $(BIN)/python -m benchmarks $(OPTIONS)

chaos: venv ## 200 faults over 20,000 jobs on a lab of its own, judged by an independent checker
	@$(INSTALL) $(LAB_TOOLS)
	$(AS_ROOT) $(BIN)/python -m lab.chaos $(OPTIONS)

soak: venv ## 500,000 real jobs through a pool, whose daemons must stay level
	@$(INSTALL) e2fsprogs
	$(AS_ROOT) $(BIN)/python -m benchmarks.soak $(OPTIONS)

bench-htcondor: venv ## HTCondor's commands and DAGs, beside the real ones
	@$(INSTALL) $(IMAGE_TOOLS) e2fsprogs
	$(AS_ROOT) $(BIN)/python -m benchmarks.commands $(OPTIONS)

bench-grid: venv ## The compute element's benchmarks
	@$(INSTALL) $(IMAGE_TOOLS) e2fsprogs iproute2 openssl
	$(AS_ROOT) $(BIN)/python -m benchmarks.grid.glite $(OPTIONS)
	$(AS_ROOT) $(BIN)/python -m benchmarks.grid.arc $(OPTIONS)

bench-rollout: venv ## Rollout times beside Slurm's; needs BASELINE=FOLDER, as docs/rollout.md says
	@$(INSTALL) $(LAB_TOOLS)
	$(AS_ROOT) $(BIN)/python -m benchmarks.rollout $(BASELINE) $(OPTIONS)

bench-policy: venv ## The scheduling policy's benchmarks
	$(BIN)/python -m benchmarks.policy

bench-portal: venv ## The portal's pages on a large site, and their effect on placement
	@$(INSTALL) e2fsprogs procps
	$(AS_ROOT) $(BIN)/python -m benchmarks.portal $(OPTIONS)

bench-reports: venv ## Reports on a million finished jobs
	@$(INSTALL) e2fsprogs
	$(AS_ROOT) $(BIN)/python -m benchmarks.reports $(OPTIONS)

reference: venv ## Write docs/variables.md and the roles' argument specs from the schema
	$(BIN)/python -m plugins.plugin_utils.reference

venv: .venv/installed
	@$(BIN)/python -m compileall -q scheduler/roost

# From the system's Python, which every account can run: tests start Roost as other users.
.venv/installed: requirements/dev.txt pyproject.toml
	@$(INSTALL) python3-venv ca-certificates
	@echo "==> About to install requirements/dev.txt and Roost into .venv"
	test -x $(BIN)/pip || /usr/bin/python3 -m venv .venv
	$(BIN)/pip install --requirement requirements/dev.txt | sed -un '/^Collecting/p'
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@
