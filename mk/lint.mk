C_FILES = $(shell find bpf include src tests vmlinux -name '*.[ch]' -o -name '*.cpp')
TIDIED = $(wildcard src/*/*.c src/*/*/*.c src/*/*/*/*.c tests/unit/*.c tests/fuzz/*.c tests/replay/*.c tests/support/*.c tests/workloads/*.c)
SHELL_SCRIPTS = $(shell grep -rlE '^.!/.*(/| )(ba)?sh$$' .ci scripts tests) \
	packaging/completions/callboard.bash

.PHONY: lint lint-text format
lint: lint-text $(TIDIED:%=$(BUILD)/tidy/%.ok)

lint-text:
	clang-format --dry-run --Werror $(C_FILES)
	shellcheck $(SHELL_SCRIPTS)
	$(PYTHON) -m flake8
	$(PYTHON) -B scripts/check_includes.py

# The analyzer's default budget for each function would take most of CI's time.
ANALYZER := -Xclang -analyzer-config -Xclang max-nodes=30000

$(BUILD)/tidy/%.ok: % .clang-tidy | $(GENERATED)
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(PROJECT_FLAGS) $(ANALYZER)
	@touch $@

format:
	clang-format -i $(C_FILES)
