# Unit tests and fuzz targets link a second copy of the library, built with sanitizers.

SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/fuzz/%,$(wildcard tests/fuzz/fuzz_*.c))
PYTHON ?= /usr/bin/python3
PYTEST = CALLBOARD_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m pytest -p no:cacheprovider
JOBS := -j$(shell nproc)
SANITIZED := $(BUILD)/sanitized/tests/support/asan_fork.o $(BUILD)/sanitized/libcallboard.a

$(BUILD)/sanitized/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -fsanitize=fuzzer-no-link -c $< -o $@

$(BUILD)/sanitized/libcallboard.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/sanitized/%.o)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/unit/%: tests/unit/%.c $(SANITIZED)
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) $< $(SANITIZED) $(LIBS) -lcmocka -o $@

$(BUILD)/fuzz/%: tests/fuzz/%.c $(SANITIZED)
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -fsanitize=fuzzer $< $(SANITIZED) $(LIBS) -o $@

# The whole program under the sanitizers, for the live tests that are marked `core`.
$(BUILD)/callboard-asan: $(CLI_SOURCES:%.c=$(BUILD)/sanitized/%.o) $(SANITIZED)
	$(CC) $(CFLAGS) $(LDFLAGS) $(SANITIZE) $^ $(LIBS) -o $@

$(BUILD)/tsan/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) -O1 -fsanitize=thread -c $< -o $@

$(BUILD)/tsan/libcallboard.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/tsan/%.o)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/callboard-tsan: $(CLI_SOURCES:%.c=$(BUILD)/tsan/%.o) $(BUILD)/tsan/libcallboard.a
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=thread $^ $(LIBS) -o $@

.PHONY: test test-programs trixie demo bench
test-programs: all $(UNIT_TESTS) $(FUZZERS) $(BUILD)/callboard-asan $(BUILD)/callboard-tsan

# The demo in a bare root of Debian 13, and a program from its toolchain for the tests.
trixie:
	scripts/in-debian trixie make demo $(BUILD)/trixie/callboard-rooted BUILD=$(BUILD)/trixie \
		CFLAGS='$(CFLAGS)'

# Runs outside that root, with the loader and the libraries that are in it.
ROOT_LIBS = $(DEBIAN_ROOT)/usr/lib/$(shell uname -m)-linux-gnu
$(BUILD)/callboard-rooted: $(CLI_SOURCES:%.c=$(BUILD)/obj/%.o) $(BUILD)/libcallboard.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@ -Wl,--disable-new-dtags,-rpath,$(ROOT_LIBS) \
		-Wl,--dynamic-linker,$(ROOT_LIBS)/$(notdir $(wildcard /usr/lib/*-linux-gnu/ld-linux-*))

.PHONY: test-without-root test-guests
test-without-root:
	$(PYTEST) tests --ignore=tests/live --ignore=tests/vm
test-guests:
	$(PYTEST) tests/vm

# The DaemonSet's pod under a real kubelet. It takes minutes, so `make test` and CI leave it out.
.PHONY: test-kubelet
test-kubelet:
	scripts/install-packages build test kubelet
	scripts/install-conda-packages kubelet
	$(MAKE) $(JOBS) all static
	@$(GIVE_BACK)
	$(PYTEST) -s tests/vm/kubelet.py

# Without ALL=1, of the live tests only the basic ones, and those marked `core` under ASan.
BASIC_LIVE := against_strace calls check first_calls record report signals stacks structures trace
LIVE_TESTS = $(if $(ALL),tests/live,$(BASIC_LIVE:%=tests/live/test_%.py) \
	'tests/live/test_other_builds.py::test_the_core_tests_pass[callboard-asan]')

# The live tests run alone: a busy neighbour can make the kernel skip hooks, and they count calls.
# Their line says `make`, because even `make -n` runs a line that has $(MAKE).
test:
	scripts/install-packages build test
	$(MAKE) $(JOBS) test-programs
	@$(GIVE_BACK)
	make -j2 --keep-going --output-sync test-without-root $(if $(ALL),test-guests); status=$$?; \
		CALLBOARD_BUILD=$(abspath $(BUILD)) scripts/run-live-tests $(PYTHON) $(LIVE_TESTS) || \
		status=$$?; $(GIVE_BACK); exit $$status
	@$(if $(ALL),,echo 'That was the short set. `make test ALL=1` adds the other live tests and the guests.')

demo:
	scripts/install-packages build demo
	$(MAKE) $(JOBS) all
	@$(GIVE_BACK)
	examples/run_shop.py $(BUILD)/callboard record -p PID --duration 3s -o $(BUILD)/demo.data
	$(BUILD)/callboard report -i $(BUILD)/demo.data >$(BUILD)/demo.txt
	@$(GIVE_BACK)
	@echo; sed '/^Waiting for work/,$$d' $(BUILD)/demo.txt
	@echo "The lines are those of examples/shop.py. The whole report is in $(BUILD)/demo.txt."

bench:
	scripts/install-packages build test bench
	$(MAKE) $(JOBS) all $(BUILD)/replay
	CALLBOARD_BUILD=$(abspath $(BUILD)) $(PYTHON) -B tests/bench/run.py $(ONLY)
	@$(GIVE_BACK)
