# The library as others link it, the man pages, and `make install`.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
ZSHDIR ?= $(DATADIR)/zsh/site-functions
OBJCOPY ?= objcopy

SONAME := libcallboard.so.0
SHARED_LIBRARY := libcallboard.so.$(VERSION)
HEADERS := $(wildcard include/callboard/*.h)
API_FUNCTIONS = $(shell grep -ohP '\bcb_\w+(?=\x28)' $(HEADERS))
PRIVATE_LIBS = $(filter-out -liberty $(CLI_LIBS),$(LIBS))
MAN_PAGES := $(patsubst man/%.scd,%,$(wildcard man/*.scd))

# One object with what the API reaches, libiberty's part included, in which only cb_* is global.
# So a program that links it statically may have a map_get() or an xmalloc() of its own.
$(BUILD)/lib/callboard.o: $(BUILD)/libcallboard.a $(HEADERS)
	@mkdir -p $(@D)
	$(CC) -r -nostdlib $(addprefix -u ,$(sort $(API_FUNCTIONS))) $< -liberty -o $@
	$(OBJCOPY) --wildcard --keep-global-symbol='cb_*' $@

$(BUILD)/lib/libcallboard.a: $(BUILD)/lib/callboard.o
	$(AR) rcs $@ $<

$(BUILD)/lib/$(SHARED_LIBRARY): $(BUILD)/lib/callboard.o packaging/libcallboard.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared $< -o $@ -Wl,-soname,$(SONAME),-z,defs,-z,now \
		-Wl,--version-script=packaging/libcallboard.map,--as-needed $(PRIVATE_LIBS)

$(BUILD)/man/%: man/%.scd
	@mkdir -p $(@D)
	scdoc <$< >$@

test-programs: $(BUILD)/lib/$(SHARED_LIBRARY)

.PHONY: installable install uninstall manual
installable: all $(BUILD)/lib/libcallboard.a $(BUILD)/lib/$(SHARED_LIBRARY) \
	$(MAN_PAGES:%=$(BUILD)/man/%)

REFRESH_LOADER = $(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || PATH="$$PATH:/sbin" ldconfig)

install: installable
	install -D -t "$(DESTDIR)$(BINDIR)" $(BUILD)/callboard
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)/callboard" $(HEADERS)
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/lib/libcallboard.a \
		$(BUILD)/lib/$(SHARED_LIBRARY)
	ln -sf $(SHARED_LIBRARY) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libcallboard.so"
	sed -e 's|@LIBDIR@|$(LIBDIR)|' -e 's|@INCLUDEDIR@|$(INCLUDEDIR)|' -e 's|@VERSION@|$(VERSION)|' \
		-e 's|@LIBS@|$(PRIVATE_LIBS)|' packaging/callboard.pc.in | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/callboard.pc"
	install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man1" $(MAN_PAGES:%=$(BUILD)/man/%)
	install -D -m 644 packaging/completions/callboard.bash \
		"$(DESTDIR)$(DATADIR)/bash-completion/completions/callboard"
	install -D -m 644 packaging/completions/callboard.zsh "$(DESTDIR)$(ZSHDIR)/_callboard"
	$(REFRESH_LOADER)
	@$(if $(DESTDIR),,$(GIVE_BACK))

uninstall:
	$(RM) "$(DESTDIR)$(BINDIR)/callboard" "$(DESTDIR)$(ZSHDIR)/_callboard" \
		"$(DESTDIR)$(DATADIR)/bash-completion/completions/callboard" \
		$(MAN_PAGES:%="$(DESTDIR)$(MANDIR)/man1/%") \
		$(patsubst %,"$(DESTDIR)$(LIBDIR)/%",libcallboard.a libcallboard.so $(SONAME) \
			$(SHARED_LIBRARY) pkgconfig/callboard.pc)
	$(RM) -r "$(DESTDIR)$(INCLUDEDIR)/callboard"
	$(REFRESH_LOADER)

# Brings man/, the completions and docs/commands.md into step with --help.
manual: $(BUILD)/callboard
	$(PYTHON) -B scripts/write_manual.py $<
