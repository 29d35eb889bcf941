VENV := build/venv
PYTHON := $(VENV)/bin/python
# PyTorch, mpi4py and Dask are kept apart, so that they change nothing for the other tests.
TORCH := build/torch-pypi
SMALL_TORCH := build/torch-conda
# So are the engines and frameworks that some tests profile. pandas, for one, changes once it finds Arrow.
LIBRARIES := build/libraries
WHEEL_VENV := build/wheel-venv
PYTHONS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/plait/pythons
PLAIT := build/release/bin/plait
CMAKE_OPTIONS := -S . -G Ninja -DPLAIT_WERROR=ON -DPython_EXECUTABLE=$(CURDIR)/$(PYTHON) --log-level=WARNING
CONFIGURE := cmake $(CMAKE_OPTIONS)
PARALLEL := -n auto --maxprocesses 8 --dist worksteal
ANALYSIS_STEPS := 12000
FUZZ_SECONDS := 600
C_FILES = $(shell find src tests tools bench -name '*.[ch]' -o -name '*.cpp')

export PLAIT_TEST_PYTHONS := $(PYTHONS)

.PHONY: build demo test test-cross test-versions test-install test-stress test-shares test-attach test-cluster test-soak test-diff test-torch test-nuitka test-cpython lint format bench layouts wheel clean
.PHONY: test-shipped test-wheel shipped-packages fuzz lint-deep sanitized packages test-packages pythons

build: packages $(VENV)/ready
	$(CONFIGURE) -B build/release -DPLAIT_MORE_PYTHONS=$(PYTHONS)
	cmake --build build/release

demo: build
	$(PLAIT) record --force -o build/demo.plait -- $(PYTHON) examples/rolling_model.py
	$(PLAIT) report hotspots build/demo.plait

sanitized: test-packages $(VENV)/ready
	$(CONFIGURE) -B build/sanitize -DPLAIT_SANITIZE=ON -DPLAIT_UNIT_TESTS=ON
	cmake --build build/sanitize

test: pythons build sanitized $(LIBRARIES)/ready node_modules/ready
	ctest --test-dir build/sanitize --output-on-failure
	$(PYTHON) -m pytest $(PARALLEL) $(TEST)

test-shipped: pythons build sanitized $(LIBRARIES)/ready shipped-packages $(SMALL_TORCH)/ready test-wheel
	$(PYTHON) -m pytest $(PARALLEL) --other-versions
	$(PYTHON) -m pytest --short tests/heavy/test_many_attaches.py tests/heavy/test_cpython_suite.py
	$(SMALL_TORCH)/bin/python -m pytest tests/heavy/test_torch.py tests/heavy/test_clusters.py::test_open_mpi

test-cross: build
	scripts/install-packages.sh cross
	scripts/test-cross.sh build/cross $(CMAKE_OPTIONS)

test-versions:
	$(MAKE) test TEST=--all-versions

test-wheel: wheel $(VENV)/ready
	$(PYTHON) -m pytest tests/heavy/test_wheel.py

test-install: wheel
	scripts/install-packages.sh install
	$(PYTHON) -m pytest tests/heavy/test_install_from_git.py tests/heavy/test_minimal_debian.py

test-stress: pythons build
	$(PYTHON) -m pytest -s tests/heavy/test_stress.py tests/heavy/test_many_allocations.py

test-shares: build
	$(PYTHON) -m pytest -s tests/heavy/test_many_loops.py

test-attach: build
	$(PYTHON) -m pytest tests/heavy/test_many_attaches.py

test-cluster: build sanitized $(TORCH)/ready
	scripts/install-packages.sh mpi
	scripts/install-packages.sh ssh
	$(TORCH)/bin/python -m pytest tests/heavy/test_clusters.py
	PLAIT_TEST_SSHD=/usr/sbin/sshd $(PYTHON) -m pytest tests/cli/test_remote.py

test-soak: build
	$(PYTHON) -m pytest -s tests/heavy/test_soak.py

test-diff: build
	$(PYTHON) -m pytest -s tests/heavy/test_many_diffs.py

test-torch: build $(TORCH)/ready
	$(TORCH)/bin/python -m pytest -s tests/heavy/test_torch.py

test-nuitka: build $(LIBRARIES)/ready
	$(PYTHON) -m pytest tests/heavy/test_nuitka.py

test-cpython: build
	scripts/install-packages.sh cpython-tests
	$(PYTHON) -m pytest -s tests/heavy/test_cpython_suite.py

fuzz: test-packages $(VENV)/ready
	scripts/install-packages.sh fuzz
	$(CONFIGURE) -B build/fuzz -DCMAKE_C_COMPILER=clang -DPLAIT_WERROR=OFF -DPLAIT_SANITIZE=ON -DPLAIT_UNIT_TESTS=ON -DPLAIT_FUZZ=ON
	cmake --build build/fuzz --target $(basename $(notdir $(wildcard tests/fuzz/fuzz_*.c)))
	scripts/fuzz.sh build/fuzz $(FUZZ_SECONDS)

lint: pythons build test-packages node_modules/ready
	scripts/install-packages.sh lint
	npm run --silent lint
	@clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) tools/check_includes.py
	scripts/tidy.sh $(PYTHON) $(PYTHONS)/../ittapi/include $(ANALYSIS_STEPS)
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	shellcheck scripts/*.sh .ci/run

lint-deep:
	$(MAKE) lint ANALYSIS_STEPS=225000

format: $(VENV)/ready node_modules/ready
	scripts/install-packages.sh lint
	npm run --silent format
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff format
	$(VENV)/bin/ruff check --fix --quiet

bench: build test-packages
	scripts/install-packages.sh bench
	$(PYTHON) -m pip install --quiet aiohttp py-spy pyperformance
	$(PYTHON) bench/run.py $(PLAIT) $(BENCH)

layouts: pythons
	scripts/install-packages.sh cross
	python3 tools/layouts.py $(PYTHONS)/*/bin/python > build/layouts.inc
	mv build/layouts.inc src/common/cpython/layouts.inc
	python3 tools/opcodes.py $(PYTHONS)/*/bin/python > build/opcodes.inc
	mv build/opcodes.inc src/common/cpython/opcodes.inc

wheel: packages $(WHEEL_VENV)/ready
	scripts/install-packages.sh wheel
	rm -rf dist
	$(WHEEL_VENV)/bin/python -m build
	$(WHEEL_VENV)/bin/python tools/repair_wheel.py dist/*-linux_*.whl dist
	rm dist/*-linux_*.whl

clean:
	rm -rf build dist node_modules

packages:
	@scripts/install-packages.sh build

test-packages:
	@scripts/install-packages.sh test

shipped-packages:
	@scripts/install-packages.sh wheel
	@scripts/install-packages.sh mpi
	@scripts/install-packages.sh cpython-tests

pythons:
	@scripts/install-pythons.sh $(PYTHONS)

$(VENV)/ready: requirements-dev.txt | packages
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	touch $@

$(LIBRARIES)/ready: requirements-libraries.txt | packages
	python3 -m venv $(LIBRARIES)
	$(LIBRARIES)/bin/python -m pip install --quiet --disable-pip-version-check -r requirements-libraries.txt
	touch $@

$(TORCH)/ready $(SMALL_TORCH)/ready: build/torch-%/ready: scripts/install-torch.sh | packages
	scripts/install-torch.sh $* $(CURDIR)/$(@D)
	touch $@

$(WHEEL_VENV)/ready: | packages
	python3 -m venv $(WHEEL_VENV)
	$(WHEEL_VENV)/bin/python -m pip install --quiet --disable-pip-version-check build wheel
	touch $@

node_modules/ready: package.json package-lock.json
	scripts/install-packages.sh lint
	npm ci --no-audit --no-fund --ignore-scripts --loglevel error
	touch $@
