# libdwarf has had a pkg-config file only since its interface changed, and Debian 13's names a folder
# that does not exist.
PROJECT_CFLAGS += $(addprefix -isystem ,$(wildcard \
	$(patsubst -I%,%,$(shell pkg-config --cflags-only-I libdwarf 2>/dev/null)) /usr/include/libdwarf))
LIBRARIES += $(shell pkg-config --libs-only-L libdwarf 2>/dev/null)
