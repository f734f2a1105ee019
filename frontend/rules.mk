# The program that reads C and C++ through libclang, embedded in kremperf. It runs under a memory
# limit, so it takes none of CFLAGS: a sanitiser's runtime must not come with it.
LLVM_PREFIX ?= $(patsubst %/include/clang-c/Index.h,%,$(shell \
	ls -v /usr/include/clang-c/Index.h /usr/lib/llvm-*/include/clang-c/Index.h 2>/dev/null | tail -n 1))
PROJECT_CFLAGS += -idirafter $(LLVM_PREFIX)/include
FRONTEND_CFLAGS ?= -O2 -fstack-protector-strong
FRONTEND := $(BUILD)/kremperf-frontend
FRONTEND_SOURCES := $(wildcard frontend/*.c) fuse/source/runtime_library.c \
	$(addprefix planner/source/,syntax.c expression.c unit_image.c)

$(BUILD)/frontend/objects/%.o: %.c | $(BUILD)/packages-checked
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(filter -Werror,$(CFLAGS)) $(FRONTEND_CFLAGS) -MD -MP -c -o $@ $<

$(FRONTEND): $(FRONTEND_SOURCES:%.c=$(BUILD)/frontend/objects/%.o)
	$(CC) -s -o $@ $^ -L$(LLVM_PREFIX)/lib -lclang $(shell pkg-config --libs glib-2.0 jansson)

$(BUILD)/planner/source/frontend.o: export CCACHE_DISABLE := 1
$(BUILD)/planner/source/frontend.o: private PROJECT_CFLAGS += -Wa,-I$(BUILD)
$(BUILD)/planner/source/frontend.o: $(FRONTEND)
