# Every target sets up what it needs. See docs/install.md.

BIN := .venv/bin
# Each test process imports LiteLLM and starts its own fleet, so on two cores more of them were no faster.
JOBS := 2

export PATH := $(value PATH):$(CURDIR)/.tools/redis/bin

# These are the user's text. `value` keeps make from expanding them, and the environment keeps the shell from it.
override TASK := $(value TASK)
override DIR := $(if $(filter command line,$(origin DIR)),$(value DIR))
export TASK DIR
MAKEOVERRIDES :=

ifneq ($(filter run,$(MAKECMDGOALS)),)
ifeq ($(strip $(TASK)),)
$(error There is no task. Give one: make run TASK="Explain this repo")
endif
endif

.NOTPARALLEL:
.PHONY: help run demo test lint constraints install install-dev redis

help:
	@echo 'make run TASK="..." [DIR=/some/repo]  Run a task with your model key'
	@echo 'make demo                             Run the demo, which needs no key'
	@echo 'make test [JOBS=2]                    Run the tests'
	@echo 'make chaos                            Run 1,000 sessions under kills, freezes and restarts'
	@echo 'make bench [ONLY="steps latency"]     Run the benchmarks, which take about 35 minutes'
	@echo 'make lint                             Check style, types and imports'
	@echo 'make constraints                      Pin the versions that .venv has now'

run: install redis
	@exec scripts/run-task

demo: install redis
	@exec $(BIN)/squad demo

test: install-dev redis
	@exec $(BIN)/python -m pytest --numprocesses=$(JOBS) --dist=worksteal

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

constraints:
	@scripts/write-constraints

install:
	@scripts/install-squad

install-dev:
	@scripts/install-squad dev

redis:
	@scripts/install-redis

.PHONY: chaos
chaos: install-dev redis
	@exec $(BIN)/python -m tests.chaos

.PHONY: bench
bench: install-dev redis
	@exec $(BIN)/python -m benchmarks $(ONLY)
