# The kernel side of the BPF sampler, which sampler/perf/bpf_filter.c embeds. It is always optimised,
# since the verifier accepts nothing else, and -g gives the type information for its relocations.
# Debian keeps asm/ in a folder that clang does not search for this target.
BPF_CC ?= clang

$(BUILD)/bpf/filter.bpf.o: bpf/filter.bpf.c bpf/filter.h | $(BUILD)/packages-checked
	@mkdir -p $(@D)
	$(BPF_CC) -target bpf -O2 -g -Wall -Wextra -Werror -I. \
		-idirafter /usr/include/x86_64-linux-gnu -c -o $@ $<

$(BUILD)/sampler/perf/bpf_filter.o: $(BUILD)/bpf/filter.bpf.o
$(BUILD)/sampler/perf/bpf_filter.o: PROJECT_CFLAGS += -Wa,-I$(BUILD)
