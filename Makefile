# `make` builds build/callboard and installs nothing. Each file in mk/ adds one group of targets.

BUILD ?= build
CLANG ?= clang
# Any bpftool can make the skeleton. The one on Ubuntu's PATH works only for the running kernel.
BPFTOOL ?= $(lastword bpftool $(wildcard /usr/sbin/bpftool /usr/lib/linux-tools/*/bpftool))
ifeq ($(origin CC),default)
CC := $(CLANG)
endif

VERSION := 0.2.0
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wno-unused-parameter -Wno-missing-field-initializers
# Only in CI: a newer compiler's new warning must not stop a user's build.
WARNINGS += $(if $(WERROR),-Werror)
# We use snprintf to cut text short, which gcc warns of.
WARNINGS += -Wno-unknown-warning-option -Wno-format-truncation
# Headers that are shared with the BPF programs have pragmas for clang.
WARNINGS += -Wno-unknown-pragmas
PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -DCALLBOARD_VERSION='"$(VERSION)"' \
	-Iinclude -Isrc -I. -isystem $(BUILD)/generated
COMPILE = $(CC) $(PROJECT_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -fPIC -fvisibility=hidden -MMD -MP
# Only the command line uses these, so they are no dependency of the library.
CLI_LIBS := -levent_extra -levent_core -lncursesw -ltinfo
LIBS := $(CLI_LIBS) -lbpf -ldeflate -ldw -lelf -liberty -llzma -ljansson -lprotobuf-c -ltraceevent -lunistring -lxxhash -lzstd -lz -lm -pthread

CLI_SOURCES := $(wildcard src/cli/*.c)
LIBRARY_SOURCES := $(filter-out $(CLI_SOURCES),$(wildcard src/*/*.c src/*/*/*.c src/*/*/*/*.c))
# Headers that must exist before any source is compiled.
GENERATED :=
# A source's object in each build: plain, under ASan and UBSan, and under TSan.
objects_of = $(foreach kind,obj sanitized tsan,$(1:%.c=$(BUILD)/$(kind)/%.o))

# Ends a target that is run with sudo, so that the checkout's owner can still build afterwards.
GIVE_BACK = [ -z "$$SUDO_UID" ] || chown -R --reference=. $(BUILD)

.DELETE_ON_ERROR:
.PHONY: all clean
all: $(BUILD)/callboard

include $(sort $(wildcard mk/*.mk))

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/libcallboard.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/obj/%.o)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/callboard: $(CLI_SOURCES:%.c=$(BUILD)/obj/%.o) $(BUILD)/libcallboard.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

clean:
	$(RM) -r $(BUILD)

-include $(shell find $(BUILD) -name '*.d' -not -path '$(BUILD)/trixie/*' 2>/dev/null)
