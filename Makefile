PYTHON ?= python3.11
BIN := .venv/bin
READY := .venv/.ready
PYTEST := $(BIN)/pytest --dist loadfile

.PHONY: demo docs test test-slow test-thorough lint setup lock reference

demo: $(READY)  ## The default campaign, on this machine
	$(BIN)/snakemake --cores 2 --logger sweepgate

docs: $(READY)  ## The manual as a site, in dist/manual
	$(BIN)/mkdocs build --quiet

test: $(READY)  ## The quick tests, which need no cluster
	$(PYTEST) -n 2 -m "not (slow or slurm or thorough)"

# Three at once, since many wait for the cluster.
test-slow: $(READY)  ## The slow tests, some on a throw-away SLURM cluster (as root)
	$(PYTEST) -n 3 -m "(slow or slurm) and not thorough"

test-thorough: $(READY)  ## Further cases of those, for which CI has no time
	$(PYTEST) -n 2 -m thorough

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakemake --lint

setup: $(READY)  ## .venv, from the lock

# The lock is complete, so nothing is resolved.
$(READY): requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --system-certs --python .venv --compile-bytecode --no-deps \
		-r requirements.lock -e .
	touch $@

COMPILE := $(BIN)/uv pip compile --quiet --system-certs --no-header --no-annotate pyproject.toml
# Added unresolved: hf-libero's requirements would bring torch, and robosuite 1.5.2's numpy 1.
LIBERO := hf-libero==0.1.6
pin = $(COMPILE) --extra $(2) -c requirements.lock -o envs/$(1).txt \
	$(if $(3),&& echo $(3) >> envs/$(1).txt) \
	&& sed -i '1i \# In the checkout: pip install --no-deps -r envs/$(1).txt .' envs/$(1).txt
lock:  ## After a change of dependencies
	$(COMPILE) --all-extras --group dev -o requirements.lock
	echo $(LIBERO) >> requirements.lock
	$(call pin,robosuite,robosuite)
	$(call pin,robosuite-1.5,mujoco,robosuite==1.5.2)
	$(call pin,calvin,calvin)
	$(call pin,libero,libero,$(LIBERO))

reference: $(READY)  ## After a change to the campaign model or to a command
	$(BIN)/python -m sweepgate.cli.reference
