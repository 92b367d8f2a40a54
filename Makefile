PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint wheel crash soak bench

demo: $(INSTALLED)
	$(BIN)/paperbot demo

test: $(INSTALLED)
	$(BIN)/pytest -n auto --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds the wheel, installs it outside the checkout, and uses it there.
wheel: $(INSTALLED)
	PAPERBOT_INSTALL=1 $(BIN)/pytest tests/test_install.py

crash: $(INSTALLED)
	PAPERBOT_KILLS=200 $(BIN)/pytest -s tests/service/test_crash.py

soak: $(INSTALLED)
	PAPERBOT_SOAK_DAYS=250 $(BIN)/pytest -s tests/service/test_soak.py

bench: $(INSTALLED) .venv-peers/.installed
	$(BIN)/python -m benchmarks --prices "$(PRICES)" --peers .venv-peers/bin/python $(ROWS)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

.venv-peers/.installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement $<
	touch $@
