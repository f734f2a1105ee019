# Installation, the manual page and the Debian package.
.PHONY: install uninstall deb
ROOT = $(DESTDIR)$(PREFIX)
UNIT = $(ROOT)/lib/systemd/system/kremperf-agent.service

$(BUILD)/kremperf.1: $(BUILD)/kremperf packaging/kremperf.1.in packaging/manual.py
	python3 packaging/manual.py $< >$@

install: $(BUILD)/kremperf $(BUILD)/kremperf.1
	install -D $(BUILD)/kremperf '$(ROOT)/bin/kremperf'
	install -D -m 644 $(BUILD)/kremperf.1 '$(ROOT)/share/man/man1/kremperf.1'
	install -D -m 644 packaging/completion.bash '$(ROOT)/share/bash-completion/completions/kremperf'
	install -D -m 644 -t '$(ROOT)/share/doc/kremperf' $(wildcard *.md) LICENSE
	install -D -m 644 -t '$(ROOT)/share/doc/kremperf/docs' $(wildcard docs/*.*)
	install -D -m 644 -t '$(ROOT)/share/doc/kremperf/docs/reference' $(wildcard docs/reference/*)
	install -D -m 644 -t '$(ROOT)/share/doc/kremperf/examples' $(wildcard examples/*.c)
	install -D -m 644 -t '$(ROOT)/share/doc/kremperf/examples' packaging/daemonset.yaml \
		packaging/Containerfile packaging/debian-kernel.conf packaging/probes.conf
	install -d '$(ROOT)/lib/systemd/system'
	sed 's|@PREFIX@|$(PREFIX)|' packaging/kremperf-agent.service >'$(UNIT)'

uninstall:
	$(RM) -r '$(UNIT)' '$(ROOT)/bin/kremperf' '$(ROOT)/share/man/man1/kremperf.1' \
		'$(ROOT)/share/bash-completion/completions/kremperf' '$(ROOT)/share/doc/kremperf'

deb:
	@scripts/packages install build package
	@$(RM) -r $(BUILD)/deb
	@$(MAKE) -s -j$(JOBS) install PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/kremperf
	@packaging/build-deb $(BUILD)/deb $(VERSION)
