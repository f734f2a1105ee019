# Builds build/kremperf. Sources, tests, fuzzers and benches are found by name, and a directory's
# own steps are in its rules.mk: `install` is in packaging's. docs/development.md lists the targets.
VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
JOBS ?= $(shell nproc)

MODULES := $(wildcard common binary bpf sampler static trace fuse profile planner tuner agent cli)
PACKAGES := glib-2.0 gio-2.0 gio-unix-2.0 capstone libelf sqlite3 jansson zlib libzstd \
	libdeflate libbpf libseccomp libcap

PROJECT_CFLAGS := -std=c11 -D_GNU_SOURCE -Wall -Wextra -pthread -I. -isystem $(BUILD) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null))
LIBRARIES := -Wl,--as-needed $(shell pkg-config --libs $(PACKAGES) 2>/dev/null) \
	-ldwarf -lZydis -liberty -lm -pthread
TEST_LIBRARIES = $(shell pkg-config --libs check)

SOURCES := $(sort $(shell find $(MODULES) -name '*.c' ! -name '*.bpf.c' ! -path cli/main.c))
TEST_SOURCES := $(wildcard tests/*/test_*.c)
TESTS := $(addprefix $(BUILD)/tests/,$(basename $(notdir $(TEST_SOURCES))))
SUPPORT_SOURCES := $(wildcard tests/support/*.c)
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/fuzz_*.c))
BENCHES := $(patsubst bench/bench_%.py,bench-%,$(wildcard bench/bench_*.py))
# Files that rules.mk generates and that sources include.
GENERATED :=

.PHONY: all print-flags demo check run-tests bench clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/kremperf

include $(wildcard */rules.mk)

$(BUILD)/kremperf: $(BUILD)/cli/main.o $(SOURCES:%.c=$(BUILD)/%.o)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(LIBRARIES)

$(BUILD)/libkremperf.a: $(SOURCES:%.c=$(BUILD)/%.o)
$(BUILD)/libsupport.a: $(SUPPORT_SOURCES:%.c=$(BUILD)/%.o)
$(BUILD)/%.a:
	@$(RM) $@
	@$(AR) rcsT $@ $^

DEFINES := -DKREMPERF_VERSION='"$(VERSION)"' -DSOURCE_ROOT='"$(CURDIR)"'
$(BUILD)/cli/main.o $(BUILD)/tests/support/paths.o: PROJECT_CFLAGS += $(DEFINES)

print-flags: $(GENERATED)
	@echo $(PROJECT_CFLAGS) $(DEFINES)

$(BUILD)/%.o: %.c | $(BUILD)/packages-checked $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/packages-checked:
	@scripts/packages check build
	@mkdir -p $(@D) && touch $@

# These three install what they lack, and then start make afresh so that it sees the new packages.
demo:
	@scripts/packages install build
	@$(MAKE) --no-print-directory -s -j$(JOBS) all
	@$(MAKE) --no-print-directory run-demo

check:
	@scripts/packages install build test
	@$(MAKE) --no-print-directory -s -j$(JOBS) run-tests

bench:
	@scripts/packages install build test bench
	@$(MAKE) --no-print-directory -s -j$(JOBS) all
	@$(MAKE) --no-print-directory -j1 -k $(BENCHES)

test_object = $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/*/test_$(1).c))
.SECONDEXPANSION:
$(TESTS): $(BUILD)/tests/test_%: $$(call test_object,$$*) $(BUILD)/libsupport.a $(BUILD)/libkremperf.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES) $(TEST_LIBRARIES)

run-tests: all $(TESTS) $(FUZZERS:=.o)
	@JOBS=$(JOBS) scripts/run-tests $(TESTS)

test-%: all $(BUILD)/tests/test_%
	@$(BUILD)/tests/test_$*

bench-%: all
	@KREMPERF=$(abspath $(BUILD))/kremperf python3 -m bench.bench_$* $(ARGS)

$(BUILD)/tests/fuzz/fuzz_%: $(BUILD)/tests/fuzz/fuzz_%.o $(BUILD)/libkremperf.a
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

FUZZ_SECONDS ?= 600
FUZZ_CFLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
fuzz-%:
	@$(MAKE) -s BUILD=build-fuzz CC=clang CFLAGS='$(FUZZ_CFLAGS)' build-fuzz/tests/fuzz/fuzz_$*
	@mkdir -p build-fuzz/corpus/$*
	build-fuzz/tests/fuzz/fuzz_$* -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=build-fuzz/ \
		$(ARGS) build-fuzz/corpus/$* $(wildcard tests/fuzz/seeds/$*)

clean:
	$(RM) -r $(BUILD) build-*

-include $(shell find $(BUILD) -type f -name '*.d' 2>/dev/null)
