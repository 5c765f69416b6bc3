# Each target installs what it needs, into virtual environments beside this file.
PYTHON ?= python3
# For MLServer and KServe's client, which run on no newer one.
OLD_PYTHON ?= python3.12
PYTEST = -m pytest --numprocesses 2 --dist loadfile $(ARGS)
# An editable install has no bytecode, so under PYTHONDONTWRITEBYTECODE each new process would compile it all.
COMPILE = -m compileall -q service
EVERY_EXTRA = --editable '.[postgres,s3,dask]'
SECRET = $(shell $(PYTHON) -c 'import secrets; print(secrets.token_hex(24))')

.PHONY: run test lint test-packaging test-lowest bench

run: .venv/serve.installed
	.venv/bin/ridgebeam serve $(ARGS)

test: .venv/test.installed
	.venv/bin/python $(COMPILE)
	.venv/bin/python $(PYTEST) -m 'not packaging'

lint: .venv/lint.installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

test-packaging: .venv/test.installed
	.venv/bin/python $(PYTEST) -m packaging

# Runtime dependencies are pinned first, so that no test tool can pull one above its lower bound.
# Old releases call what newer ones beneath them have deprecated, which is no fault of ours.
test-lowest: .venv/test.installed
	.venv/bin/uv venv --python python3.14 --clear .venv-lowest
	.venv/bin/uv pip compile --quiet --python .venv-lowest --resolution lowest-direct --all-extras pyproject.toml -o .venv-lowest/pins.txt
	.venv/bin/uv pip install --python .venv-lowest --compile-bytecode -r .venv-lowest/pins.txt -e . --group test
	.venv-lowest/bin/python $(PYTEST) -m 'not packaging' -W ignore::DeprecationWarning

bench: .venv-bench/bench.installed .venv-mlserver/mlserver.installed
	.venv-bench/bin/python $(COMPILE)
	.venv-bench/bin/python -m benchmarks $(ONLY) $(ARGS)

# Random secrets for docker compose.
.env:
	@umask 077 && printf 'RIDGEBEAM_API_KEY=%s\nCLUSTER_PASSWORD=%s\n' $(SECRET) $(SECRET) > $@

.venv/serve.installed: PACKAGES = --editable .
.venv/test.installed: PACKAGES = $(EVERY_EXTRA) --group test
.venv/lint.installed: PACKAGES = $(EVERY_EXTRA) --group lint
.venv-bench/bench.installed: PACKAGES = --editable . --group bench
.venv-mlserver/mlserver.installed: PACKAGES = --group mlserver
.venv-kserve/kserve.installed: PACKAGES = --group kserve
BASE = $(PYTHON)
.venv-mlserver/mlserver.installed .venv-kserve/kserve.installed: BASE = $(OLD_PYTHON)

.DELETE_ON_ERROR:
%.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Needs Python 3.14 or later: set PYTHON=...")'
	test -x $(@D)/bin/pip || $(BASE) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet 'pip>=25.1'
	$(@D)/bin/python -m pip install --quiet $(PACKAGES)
	@touch $@
