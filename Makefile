# make book      build the site in _build/html
#                FULL=1 first recomputes the long sweeps, in _build/results, and builds from those
# make pdf       print the site as one file, _build/book.pdf
# make test      run every check: lint, unit and browser, which are targets too. The last builds
#                the site, and so executes every page that has changed
# make nbval     execute every page as a notebook, with no cache
# make lab       open the chapters in JupyterLab
# make page PAGE=notebooks/speed_law.py     build one page alone, in _build/pages
# make bench     time each feature beside its peer; ONLY="probes steps" picks some
# make picture   redraw the README's picture
# make readme    build the site, and copy its count of verdicts into the README
# make clean     delete the site and all stored computations

# Any Python that has pip. It installs uv, which finds or fetches the one in .python-version.
PYTHON ?= python3
UV := .uv/bin/uv
BIN := .venv/bin
INSTALLED := .venv/installed
PEERS := _build/peers
LAB_SETTINGS := .venv/etc/copied
NOTEBOOKS = $(wildcard notebooks/*.py) $(shell grep -rl --include='*.md' '^kernelspec' book)
SWEEPS := edge_of_stability-book edge_of_stability-small_step signum_muon-book resnet20-digits
COMPUTING = $(shell find nsdm_lib nsdm_book/subjects -name '*.py')
PREVIEW = _build/pages/$(basename $(notdir $(PAGE)))

export PATH := $(CURDIR)/$(BIN):$(PATH)
# How many pages, or files of tests, run at once. Each takes one core, or they would fight over them.
export JOBS ?= 2
ONE_CORE := OMP_NUM_THREADS=1 LOKY_MAX_CPU_COUNT=1 TQDM_DISABLE=1

.PHONY: book pdf test lint unit nbval browser lab page bench picture readme clean

# Sphinx warns only when it reads a page, so after a failure it has to read them all again.
book: $(INSTALLED)
	$(ONE_CORE) $(BIN)/jupyter-book build . --warningiserror --keep-going || { rm -rf _build/.doctrees; exit 1; }

ifeq ($(FULL),1)
export NSDM_RESULTS := $(CURDIR)/_build/results
book: $(SWEEPS:%=_build/results/%.nc)
endif

_build/results/%.nc: $(COMPUTING) $(INSTALLED)
	$(BIN)/nsdm record $(subst -, --scale ,$*) --out $(@D) --overwrite

pdf: book
	$(BIN)/python book/_ext/whole_pdf.py _build/html _build/book.pdf

test: lint unit browser

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

unit: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n $(JOBS) --dist loadfile --doctest-modules nsdm_lib nsdm_book tests --ignore=tests/site

nbval: $(INSTALLED)
	$(MAKE) --no-print-directory --jobs=$(JOBS) $(NOTEBOOKS:%=nbval/%)

nbval/%: $(INSTALLED)
	@mkdir -p _build/nbval
	@$(BIN)/jupytext --quiet --to ipynb --output _build/nbval/$(basename $(notdir $*)).ipynb $*
	$(ONE_CORE) $(BIN)/pytest --quiet --nbval-lax --nbval-current-env --nbval-cell-timeout=1800 _build/nbval/$(basename $(notdir $*)).ipynb

browser: book $(LAB_SETTINGS)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n $(JOBS) --dist loadfile tests/site

# Given a file alone, JupyterLab would serve only that file's folder.
lab: $(LAB_SETTINGS)
	$(BIN)/jupyter lab --allow-root --ServerApp.root_dir=. --LabApp.default_url=/lab/tree/book/index.md

page: $(INSTALLED)
	@test -f "$(PAGE)" || { echo "Name a page, as in: make page PAGE=notebooks/speed_law.py"; exit 1; }
	@mkdir -p $(PREVIEW)
	@echo "{format: jb-book, root: $(basename $(PAGE)), chapters: [file: book/references]}" > $(PREVIEW)/_toc.yml
	$(ONE_CORE) $(BIN)/jupyter-book build . --quiet --toc $(PREVIEW)/_toc.yml --path-output $(PREVIEW)

bench: $(INSTALLED) $(PEERS)/installed
	@PYTHONPATH=$(CURDIR):$(CURDIR)/$(PEERS) $(BIN)/python -m benchmarks $(ONLY)

picture: $(INSTALLED)
	$(BIN)/python -c "from nsdm_book.presentation.figures.opening import race; race(8, 0.7).savefig('book/opening.png', dpi=130)"

readme: book
	$(BIN)/python book/_ext/ledger_readme.py _build/html README.md

clean:
	rm -rf _build

# From another folder, because pyenv would obey .python-version here, and may not have that Python.
$(UV): requirements.txt
	cd / && $(PYTHON) -m venv --clear "$(CURDIR)/.uv"
	.uv/bin/pip install --quiet --constraint requirements.txt uv

# An environment that is missing, broken or of another Python is made again.
ifneq ($(shell $(BIN)/python --version 2>/dev/null | cut -d. -f1,2),Python $(shell cat .python-version))
.PHONY: .venv/pyvenv.cfg
endif
.venv/pyvenv.cfg: | $(UV)
	$(UV) venv --clear .venv

$(INSTALLED): requirements.txt pyproject.toml .venv/pyvenv.cfg | $(UV)
	$(UV) pip install --python .venv --compile-bytecode --requirement requirements.txt --editable ".[book]"
	touch $@

$(PEERS)/installed: benchmarks/requirements.txt $(INSTALLED)
	rm -rf $(PEERS)
	$(UV) pip install --python .venv --compile-bytecode --quiet --no-deps --target $(PEERS) --requirement $<
	touch $@

$(LAB_SETTINGS): $(shell find book/lab/etc -type f) $(INSTALLED)
	cp -R book/lab/etc .venv
	touch $@
