PYTHON ?= python3
# The second environment has torch and Flair, which the first must do without.
VENV := .venv
DEV := .venv-dev
# The third has the oldest Python, and every library at its lower bound.
OLDEST := .venv-oldest
# The fourth has the slim install, and nothing else.
SLIM := .venv-slim
NODE := examples/node/node_modules
SOURCES := pyproject.toml setup.py $(wildcard bubs/engine/native/*)
export TF_CPP_MIN_LOG_LEVEL ?= 2
# Installing compiles nothing, so each module's bytecode must be kept from its first import.
unexport PYTHONDONTWRITEBYTECODE
# glibc then takes memory from the system in large steps, which spares the tests many page faults.
export MALLOC_TOP_PAD_ ?= 67108864

.PHONY: demo environments test test-all test-oldest test-live test-jax test-torch test-slim test-slow \
  lint docs fuzz

demo: $(VENV)/.base
	@$(VENV)/bin/python examples/demo.py
	@echo; echo '$$ bubs embed --model bubs-en --text "Bubs is a cat. Bubs is cute."'
	@$(VENV)/bin/bubs embed --model bubs-en --text "Bubs is a cat. Bubs is cute."
	@echo; echo '$$ bubs tag bubs-ner --text "Anna went to Paris."'
	@$(VENV)/bin/bubs tag bubs-ner --to highlight --text "Anna went to Paris."

test: $(VENV)/.test
	$(VENV)/bin/python -m pytest --numprocesses=2 --dist=loadfile

environments: $(VENV)/.test $(DEV)/.installed $(OLDEST)/.installed $(NODE)

# The longest come first, so that two jobs end at about the same time.
test-all: test-live test test-oldest test-jax test-torch test-slim

test-live: $(DEV)/.installed $(NODE)
	$(DEV)/bin/python -m pytest -m "live and not slow"

# What does not fit into CI's quarter of an hour.
test-slow: $(DEV)/.installed
	$(DEV)/bin/python -m pytest -m slow
	$(MAKE) test-oldest test-jax test-torch OTHER_TESTS=tests \
	  LAYER_TESTS="tests/layers tests/tagging/test_from_keras.py"

# These three run only what can differ with the libraries' releases, or with the backend.
LAYER_TESTS := $(patsubst %,tests/layers/test_%.py, compat crf embedding gradients stored)
OTHER_TESTS := tests/cli tests/readers tests/tagging/data tests/text tests/test_sklearn.py
test-oldest: $(OLDEST)/.installed
	$(OLDEST)/bin/python -m pytest -k "not (fresh_process or training or manual or examples \
	  or test_runs or corpora or saved_model or tsne or agree or brute_force or awkward \
	  or test_designs or litert or test_graph_tokenizers)" $(LAYER_TESTS) $(OTHER_TESTS) \
	  $(addprefix --ignore=tests/, distillation engine tags test_limits.py)

ON_EVERY_BACKEND := tests/tagging/training/test_run.py::test_a_callback_can_set_the_rate_and_stop_the_run \
  $(addprefix tests/pretraining/test_training.py::test_, a_model_learns_its_text_and_its_alphabet \
  gradients_equal_finite_differences a_run_that_fails_keeps_its_checkpoint_and_resumes)
# With models this small, JAX would spend most of its time on optimizing them.
test-jax test-torch: test-%: $(DEV)/.installed
	JAX_DISABLE_MOST_OPTIMIZATIONS=1 KERAS_BACKEND=$* $(DEV)/bin/python -m pytest \
	  -k "not (fresh_process or agree or brute_force or byte_pair or test_encoder \
	    or test_graph_tokenizers or any_text_alike or lower_case_and_words)" \
	  $(LAYER_TESTS) $(ON_EVERY_BACKEND)

test-slim: | $(VENV)/.test
	$(PYTHON) -m venv --clear --without-pip $(SLIM)
	$(VENV)/bin/python -m pip --python $(SLIM)/bin/python install --quiet --no-compile ./slim
	$(VENV)/bin/python -m pip --python $(SLIM)/bin/python check
	$(SLIM)/bin/python tests/slim.py

lint: $(DEV)/.installed
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports

# The site has the pages where the repository has them, so that their links hold in both.
docs: $(DEV)/.installed
	rm -rf build/manual && mkdir -p build/manual
	git ls-files README.md CONTRIBUTING.md LICENSE docs examples 'weights/*.md' \
	  | tar --create --files-from=- | tar --extract --directory=build/manual
	$(DEV)/bin/mkdocs build --strict

# The kernels are built anew, with the sanitizers, in a copy of the package. This needs clang.
FUZZ_SECONDS ?= 60
FUZZ := $(DEV)/bin/python tests/fuzz.py
fuzz: $(DEV)/.installed
	$(DEV)/bin/python -m pip install --quiet atheris
	for target in pickle tagger classifier pieces header container text; do \
	  $(FUZZ) $$target build/fuzz -max_total_time=$(FUZZ_SECONDS) || exit; done
	cp -r bubs build/fuzz
	clang -shared -fPIC -g -O1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
	  -I"$$($(DEV)/bin/python -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
	  bubs/engine/native/*.c -o build/fuzz/bubs/engine/_native.abi3.so
	LD_PRELOAD="$$($(DEV)/bin/python -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so" \
	  ASAN_OPTIONS=detect_leaks=0 PYTHONPATH=build/fuzz \
	  $(FUZZ) kernels build/fuzz -max_total_time=$(FUZZ_SECONDS)

$(VENV)/bin/python $(DEV)/bin/python: %/bin/python:
	$(PYTHON) -m venv $*

$(VENV)/.base: $(SOURCES) | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --no-compile -e .
	@touch $@

$(VENV)/.test: $(SOURCES) | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --no-compile uv
	$(VENV)/bin/uv pip install --quiet --python $(VENV)/bin/python -e ".[test]"
	@touch $@ $(VENV)/.base

# torch comes first, so that Flair does not choose a build of its own.
$(DEV)/bin/uv: | $(DEV)/bin/python
	$(DEV)/bin/python -m pip install --quiet --no-compile torch==2.13.0 uv

# The order-only links keep two installs from building the extension at once.
$(DEV)/.installed: $(SOURCES) | $(DEV)/bin/uv $(VENV)/.test
	$(DEV)/bin/uv pip install --quiet --python $(DEV)/bin/python -e ".[dev]"
	@touch $@

$(NODE): examples/node/package.json
	cd examples/node && npm install --silent
	@touch $@

$(OLDEST)/bin/python:
	micromamba create --quiet --yes --prefix $(CURDIR)/$(OLDEST) --channel conda-forge python=3.10 uv

$(OLDEST)/.installed: $(SOURCES) | $(OLDEST)/bin/python $(DEV)/.installed
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST)/bin/python --resolution lowest-direct \
	  -e ".[test,jax,onnx]"
	@touch $@
