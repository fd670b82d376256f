PYTHON ?= python3
BIN := .venv/bin
MODELS := examples/two-populations
RATES := --mutation-rate 1e-8 --recombination-rate 1e-8

.PHONY: demo test lint docs

# Simulates genomes from a clean split, then asks which of three histories made them.
demo: .venv/installed
	$(BIN)/coalfit simulate $(MODELS)/isolation.yaml $(RATES) --haplotypes A=4,B=4 --loci 2000 \
		--set N_anc=12000,N_A=20000,N_B=5000,T_split=15000 \
		--seed 1 --force -o demo/genomes.vcf.gz
	$(BIN)/coalfit infer abc demo/genomes.vcf.gz --popmap demo/genomes.popmap.tsv --assume-callable \
		--model $(MODELS)/isolation.yaml --model $(MODELS)/migration.yaml --model $(MODELS)/pulse.yaml \
		$(RATES) --simulations 5000 --seed 1 --force -o demo/result

test: .venv/installed
	$(BIN)/pytest -n auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/installed
	$(BIN)/python docs/make_reference.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
