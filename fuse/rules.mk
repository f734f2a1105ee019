# The recorder links only once static/ defines the CFG cache.
ifeq ($(shell grep -rl --include='*.c' '^CfgCache .cfg_cache_new' static),)
SOURCES := $(filter-out cli/record.c cli/import.c fuse/recorder.c fuse/tree_worker.c fuse/region_tree.c \
	fuse/code_map.c,$(SOURCES))
endif
