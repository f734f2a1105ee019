BUILD ?= build
CFLAGS ?= -O2 -g
PACKAGES := glib-2.0 gio-2.0 capstone libelf sqlite3 jansson zlib libzstd libdebuginfod
MODULES := binary sampler static fuse profile planner cli

PROJECT_CFLAGS := -std=c11 -D_GNU_SOURCE -Wall -Wextra -pthread -I. -I$(BUILD) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
LIBRARIES := $(shell pkg-config --libs $(PACKAGES)) -ldwarf -lZydis -liberty -lm -pthread

SOURCES := $(shell find $(MODULES) -name '*.c' ! -path cli/main.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

$(BUILD)/kremperf: $(BUILD)/cli/main.o $(BUILD)/libkremperf.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/libkremperf.a: $(OBJECTS)
	$(RM) $@
	$(AR) rcsT $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

-include $(OBJECTS:.o=.d) $(BUILD)/cli/main.d
