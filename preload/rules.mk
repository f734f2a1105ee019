# The libraries that `record --threads` and `tune` preload, embedded in kremperf. They run inside
# other programs, so they take none of CFLAGS: a sanitiser's runtime must not come with them.
PRELOAD_CFLAGS ?= -O2 -fstack-protector-strong
SYNC_LIBRARY := $(BUILD)/libkremperf-sync.so
TRIAL_LIBRARY := $(BUILD)/libkremperf-trial.so

$(SYNC_LIBRARY): $(wildcard preload/*.[ch] preload/openmp/*.[ch]) sampler/sync/sync_protocol.h \
	preload/exports.map
$(SYNC_LIBRARY): EXPORTS := -Wl,--version-script=preload/exports.map
$(TRIAL_LIBRARY): $(wildcard preload/trial/*.[ch])
$(SYNC_LIBRARY) $(TRIAL_LIBRARY):
	@mkdir -p $(@D)
	$(CC) -std=c11 -D_GNU_SOURCE -Wall -Wextra $(filter -Werror,$(CFLAGS)) $(PRELOAD_CFLAGS) -I. \
		-fPIC -fvisibility=hidden -shared $(EXPORTS) -Wl,-z,now,-z,defs -o $@ $(filter %.c,$^)

# ccache does not look into files that the assembler includes.
EMBEDDERS := $(BUILD)/sampler/sync/sync_library.o $(BUILD)/tuner/lab/switchboard.o
$(EMBEDDERS): export CCACHE_DISABLE := 1
$(EMBEDDERS): PROJECT_CFLAGS += -Wa,-I$(BUILD)
$(BUILD)/sampler/sync/sync_library.o: $(SYNC_LIBRARY)
$(BUILD)/tuner/lab/switchboard.o: $(TRIAL_LIBRARY)
