# One program that needs nothing installed, for this machine or cross-built for arm64.

STATIC_LIBS = -Wl,--start-group $(LIBS) -llzma -lbz2 -Wl,--end-group
# See src/base/no_dlopen.c.
NOT_LOADED := dlopen getaddrinfo getprotobynumber getservbyname
ARM64_ROOT ?= $(BUILD)/arm64/root
BUILD_PACKAGES = $(shell sed -n "s/^build://p" scripts/packages.txt)
ARM64_PACKAGES = $(filter-out libc6-dev,$(filter %-dev,$(BUILD_PACKAGES)))

.PHONY: static arm64
static test-programs: $(BUILD)/callboard-static

$(BUILD)/callboard-static: $(CLI_SOURCES:%.c=$(BUILD)/obj/%.o) $(BUILD)/obj/src/base/no_dlopen.o \
		$(BUILD)/libcallboard.a
	$(CC) $(CFLAGS) $(LDFLAGS) -static $(NOT_LOADED:%=-Wl,--wrap=%) -Wl,--gc-sections \
		$^ $(STATIC_LIBS) -o $@

# The libraries are unpacked, not installed: the machine's own packages stay as they are.
$(ARM64_ROOT): scripts/packages.txt
	scripts/unpack-packages arm64 $@ $(ARM64_PACKAGES)
	@touch $@

arm64: $(ARM64_ROOT)
	$(MAKE) static BUILD=$(BUILD)/arm64 CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar \
		CPPFLAGS='-isystem $</usr/include -isystem $</usr/include/aarch64-linux-gnu' \
		LDFLAGS=-L$</usr/lib/aarch64-linux-gnu
