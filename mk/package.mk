# Debian packages, and a container image. Both targets install the packages that they need.

DEB_MAINTAINER ?= The callboard authors <nobody@example.org>
DEB_TREE = $(BUILD)/deb/tree
IMAGE ?= localhost/callboard:$(VERSION)

.PHONY: deb image
# debhelper works on an installed tree, so it compiles nothing and leaves the checkout clean.
deb:
	scripts/install-packages build deb
	$(RM) -r $(BUILD)/deb
	$(MAKE) $(JOBS) install DESTDIR=$(DEB_TREE) PREFIX=/usr ZSHDIR=/usr/share/zsh/vendor-completions \
		LIBDIR=/usr/lib/$$(dpkg-architecture -q DEB_HOST_MULTIARCH)
	cp -r packaging/debian $(DEB_TREE)
	sed -i -e 's|@VERSION@|$(VERSION)|' -e 's|@MAINTAINER@|$(DEB_MAINTAINER)|' \
		-e "s|@DATE@|$$(date -R $(SOURCE_DATE_EPOCH:%=-d @%))|" \
		$(DEB_TREE)/debian/changelog $(DEB_TREE)/debian/control
	sed '1,/^Permission/{/^Permission/!d}' LICENSE >>$(DEB_TREE)/debian/copyright
	cp -r docs $(DEB_TREE)
	cp packaging/callboard@.service packaging/daemonset.yaml $(DEB_TREE)
	cd $(DEB_TREE) && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign --no-check-builddeps
	$(RM) -r $(DEB_TREE)
	@$(GIVE_BACK)
	@ls $(BUILD)/deb/*.deb

image:
	scripts/install-packages build
	$(MAKE) $(JOBS) static
	$(OBJCOPY) --strip-debug $(BUILD)/callboard-static $(BUILD)/callboard-stripped
	scripts/make-image $(BUILD)/callboard-stripped $(IMAGE) $(BUILD)/callboard-image.tar
	@$(GIVE_BACK)
