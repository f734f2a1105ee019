# libdwarf has had a pkg-config file only since its interface changed.
PROJECT_CFLAGS += $(patsubst -I%,-isystem %, \
	$(shell pkg-config --cflags libdwarf 2>/dev/null || echo -I/usr/include/libdwarf))
LIBRARIES += $(shell pkg-config --libs-only-L libdwarf 2>/dev/null)
