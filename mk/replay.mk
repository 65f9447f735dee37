# The program that sends ring records through the recorder's stages with no kernel.

test-programs: $(BUILD)/replay $(BUILD)/replay-asan $(BUILD)/replay-tsan

$(BUILD)/replay: $(BUILD)/obj/tests/replay/replay.o $(BUILD)/libcallboard.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(BUILD)/replay-asan: $(BUILD)/sanitized/tests/replay/replay.o $(BUILD)/sanitized/tests/support/asan_fork.o \
		$(BUILD)/sanitized/libcallboard.a
	$(CC) $(CFLAGS) $(LDFLAGS) $(SANITIZE) $^ $(LIBS) -o $@

$(BUILD)/replay-tsan: $(BUILD)/tsan/tests/replay/replay.o $(BUILD)/tsan/libcallboard.a
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=thread $^ $(LIBS) -o $@
