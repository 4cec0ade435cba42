# make book    build the site in _build/html
# make test    run every check
# make lab     open the chapters in JupyterLab
# make page PAGE=notebooks/speed_law.py    build one page alone, in _build/pages/

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: book page

book: $(INSTALLED)
	$(BIN)/jupyter-book build . --warningiserror --keep-going

PREVIEW = _build/pages/$(basename $(notdir $(PAGE)))
page: $(INSTALLED)
	@test -f "$(PAGE)" || { echo "Name a page, as in: make page PAGE=notebooks/speed_law.py"; exit 1; }
	@mkdir -p $(PREVIEW)
	@echo "{format: jb-book, root: $(basename $(PAGE)), chapters: [file: book/references]}" > $(PREVIEW)/_toc.yml
	$(BIN)/jupyter-book build . --quiet --toc $(PREVIEW)/_toc.yml --path-output $(PREVIEW)

$(INSTALLED):
	touch $@
