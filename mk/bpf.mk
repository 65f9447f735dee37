# The BPF programs, and the skeleton that embeds them.

BPF_ARCH := $(if $(findstring aarch64,$(shell $(CC) -dumpmachine)),arm64,x86)
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -D__TARGET_ARCH_$(BPF_ARCH) -I.
GENERATED += $(BUILD)/generated/tracer.skel.h

$(BUILD)/bpf/tracer.bpf.o: bpf/tracer.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) $(WARNINGS) -O2 -g -fdebug-prefix-map=$(CURDIR)=. -MMD -MP -c $< -o $@

# Linking leaves out the DWARF, which the kernel has no use for.
$(BUILD)/generated/tracer.skel.h: $(BUILD)/bpf/tracer.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $(BUILD)/bpf/tracer.o $<
	$(BPFTOOL) gen skeleton $(BUILD)/bpf/tracer.o name tracer > $@

# The skeleton counts as a system header, which the compiler's dependency files leave out.
$(call objects_of,src/record/programs.c src/record/operation_hooks.c): $(BUILD)/generated/tracer.skel.h

lint: $(BUILD)/tidy/bpf.ok
$(BUILD)/tidy/bpf.ok: $(wildcard bpf/* bpf/readers/* vmlinux/*) .clang-tidy
	@mkdir -p $(@D)
	clang-tidy --quiet bpf/tracer.bpf.c -- $(BPF_FLAGS) -O2 -g
	@touch $@
