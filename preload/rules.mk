# The library that `record --threads` preloads, embedded in kremperf. It runs inside other
# programs, so it takes none of CFLAGS: a sanitiser's runtime must not come with it.
PRELOAD_CFLAGS ?= -O2 -fstack-protector-strong
PRELOAD_LIBRARY := $(BUILD)/libkremperf-sync.so

$(PRELOAD_LIBRARY): $(wildcard preload/*.[ch] preload/*/*.[ch]) preload/exports.map sampler/sync/sync_protocol.h
	@mkdir -p $(@D)
	$(CC) -std=c11 -D_GNU_SOURCE -Wall -Wextra $(filter -Werror,$(CFLAGS)) $(PRELOAD_CFLAGS) -I. \
		-fPIC -fvisibility=hidden -shared -Wl,--version-script=preload/exports.map,-z,now,-z,defs \
		-o $@ $(filter %.c,$^)

# ccache does not look into files that the assembler includes.
$(BUILD)/sampler/sync/sync_library.o: export CCACHE_DISABLE := 1
$(BUILD)/sampler/sync/sync_library.o: PROJECT_CFLAGS += -Wa,-I$(BUILD)
$(BUILD)/sampler/sync/sync_library.o: $(PRELOAD_LIBRARY)
