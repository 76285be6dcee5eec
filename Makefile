PYTHON ?= python3.11
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test test-all lint setup lock reference

demo: $(READY)  ## The default campaign, on this machine
	$(BIN)/snakemake --cores 2 --quiet rules host

test: $(READY)  ## The tests that need no cluster
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow and not slurm"

test-all: test  ## The slow ones too, and those on a throw-away SLURM cluster (as root)
	$(BIN)/pytest -n 2 --dist loadfile -m "slow or slurm"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakemake --lint

setup: $(READY)  ## .venv, from the lock

# The lock is complete, so nothing is resolved; hf-libero's own requirements would bring torch.
$(READY): requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --system-certs --python .venv --compile-bytecode --no-deps \
		-r requirements.lock -r envs/libero-no-deps.txt -e .
	touch $@

COMPILE := $(BIN)/uv pip compile --quiet --system-certs --no-header --no-annotate pyproject.toml
lock:  ## After a change of dependencies
	$(COMPILE) --all-extras --group dev -o requirements.lock
	for stack in robosuite calvin libero; do \
		$(COMPILE) --extra $$stack -c requirements.lock -o envs/$$stack.txt; done

reference: $(READY)  ## After a change to the campaign model
	$(BIN)/python -m sweepgate.campaign.reference
