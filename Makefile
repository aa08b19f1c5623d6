# Every target installs what it needs: into the active conda environment if that is
# the project's (named aoemf), and otherwise into .venv.
PYTHON ?= python3
PROFILE ?= paper

# The shell takes the base name, because make's own functions split a path at spaces.
ifeq ($(shell basename "$$CONDA_PREFIX"),aoemf)
ENV := $(CONDA_PREFIX)
else
ENV := .venv
endif
PY := "$(ENV)/bin/python"

# Paths reach the commands through the environment, so spaces and quotes in them are safe.
export DATA FOLDER IMAGES OUT PERIOD SCHEDULER SOURCE SPEC TRIALS

.PHONY: book test lint reproduce results check-results bench cnn-table report sweep check-site install clean

book: install  ## build the site in book/_build/html; PROFILE=quick for few repeats, from an empty cache
	$(PY) -m aoemf_book.tooling book --profile $(PROFILE)

test: install
	$(PY) -m pytest -q --numprocesses 3 --dist worksteal

lint: install
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy aoemf

reproduce: install  ## recompute the committed runs, and compare; SAMPLE=n runs of each method
	$(PY) -m aoemf_book.tooling reproduce $(PAGES) $(if $(SAMPLE),--sample $(SAMPLE)) $(if $(SEED),--seed $(SEED))

results: install  ## recompute the pages' stale runs, and write them to book/results
	$(PY) -m aoemf_book.tooling results $(PAGES)

check-results: install  ## list every stale page and benchmark summary, and fail if there is one
	$(PY) -m aoemf_book.tooling check-results $(PAGES)

bench: install  ## the long benchmarks; PART=name runs one; DATA=directory avoids downloads
	$(PY) -m aoemf_book.bench $(PART)

cnn-table: install  ## retrain the 3,000 CNNs and the ResNet; IMAGES=directory avoids the download
	$(PY) -m aoemf_book.cnn_table $${IMAGES:+--images "$$IMAGES"} $${SOURCE:+--source "$$SOURCE"}

report: INSTALLED = base
report: install  ## one HTML page on the study in FOLDER, written to OUT
	$(PY) -m aoemf.report "$${FOLDER:?name the study, as in make report FOLDER=book/example}" \
		$${OUT:+--out "$$OUT"} $${PERIOD:+--period "$$PERIOD"} $${TRIALS:+--trials "$$TRIALS"}

sweep: install  ## the notebook of SPEC at every point of its grid; SCHEDULER=address uses Dask
	$(PY) -m aoemf.sweep "$${SPEC:?name the spec, as in make sweep SPEC=book/sweeps/bias.yml}" \
		$${OUT:+--out "$$OUT"} $${SCHEDULER:+--scheduler "$$SCHEDULER"}

check-site: install  ## open every built page in Chromium with no network; screenshots go to OUT
	$(PY) -m aoemf_book.tooling.browser $${OUT:+--screenshots "$$OUT"}

INSTALLED = dev
PACKAGES_dev = --editable ".[dev]" --editable book
PACKAGES_base = --editable .
CHECK_PYTHON = import sys; (3, 11, 5) <= sys.version_info < (3, 14) or sys.exit( \
	"aoemf needs Python 3.11.5 to 3.13, as GPy does, but this is " + sys.version.split()[0] \
	+ ". Use make PYTHON=python3.12, or the conda environment in environment.yml.")

install:  ## reinstalls only after pyproject.toml changes
	@test "$(ENV)/.installed-dev" -nt pyproject.toml \
	|| test "$(ENV)/.installed-$(INSTALLED)" -nt pyproject.toml || { \
		{ test -x $(PY) || { $(PYTHON) -c '$(CHECK_PYTHON)' && $(PYTHON) -m venv "$(ENV)"; }; } \
		&& $(PY) -c '$(CHECK_PYTHON)' && echo "Installing into $(ENV)" \
		&& $(PY) -m pip install --quiet $(PACKAGES_$(INSTALLED)) \
		&& touch "$(ENV)/.installed-$(INSTALLED)"; }

clean:  ## remove the site and the local cache of runs; trained networks stay
	rm -rf book/_build book/_cache
