# Every target sets up what it needs. See docs/install.md.

BIN := .venv/bin
# Tests wait for part of their time, which a third process fills on two cores. Each one must import LiteLLM twice.
JOBS := 3
# The tests start hundreds of Pythons, each of which would otherwise compile squad again.
PYTEST = env -u PYTHONDONTWRITEBYTECODE $(BIN)/python -m pytest --numprocesses=$(JOBS) --dist=worksteal

# Our bubblewrap is there only if the system has none or an old one, so it comes first.
export PATH := $(CURDIR)/.tools/bubblewrap/bin:$(value PATH):$(CURDIR)/.tools/redis/bin

# These are the user's text. `value` keeps make from expanding them, and the environment keeps the shell from it.
override TASK := $(value TASK)
override DIR := $(if $(filter command line,$(origin DIR)),$(value DIR))
override CHECK := $(if $(filter command line,$(origin CHECK)),$(value CHECK))
export TASK DIR CHECK
MAKEOVERRIDES :=

ifneq ($(filter run,$(MAKECMDGOALS)),)
ifeq ($(strip $(TASK)),)
$(error There is no task. Give one: make run TASK="Explain this repo")
endif
endif

.NOTPARALLEL:
.PHONY: help run demo test quick lint constraints install install-dev redis bubblewrap luacheck

help:
	@echo 'make run TASK="..." [DIR=/some/repo]  Run a task with your model key'
	@echo 'make demo                             Run the demo, which needs no key'
	@echo 'make test [JOBS=3]                    Run the tests'
	@echo 'make quick                            Run the tests that need no worker'
	@echo 'make chaos                            Run 1,000 sessions under kills, freezes and restarts'
	@echo 'make bench [ONLY="steps latency"]     Run the benchmarks, which take about an hour'
	@echo 'make lint                             Check style, types, imports and the Lua'
	@echo 'make constraints                      Pin the versions that .venv has now'

run: install redis bubblewrap
	@exec scripts/run-task

demo: install redis bubblewrap
	@exec $(BIN)/squad demo

test: install-dev redis bubblewrap
	@exec $(PYTEST)

# These tests are over before more processes would have paid for their start.
quick: JOBS := 2
quick: install-dev redis bubblewrap
	@exec $(PYTEST) --quick

lint: install-dev luacheck
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry squad workers
	$(BIN)/python scripts/lint_lua.py

constraints:
	@scripts/write-constraints

install:
	@scripts/install-squad

install-dev:
	@scripts/install-squad dev

redis:
	@scripts/install-redis

bubblewrap:
	@scripts/install-bubblewrap

luacheck:
	@scripts/install-luacheck

.PHONY: chaos
chaos: install-dev redis bubblewrap
	@exec $(BIN)/python -m tests.chaos

.PHONY: bench
bench: install-dev redis bubblewrap
	@exec $(BIN)/python -m benchmarks $(ONLY)
