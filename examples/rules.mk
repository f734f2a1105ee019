# `make demo`: takes a copy of the demo program through the steps of docs/guide.md.
.PHONY: run-demo
DEMO := $(BUILD)/example
demo_step = @printf '\n$$ %s\n' '$(1)' && cd $(DEMO) && \
	PATH="$(abspath $(BUILD)):$$PATH" bash -o pipefail -c '$(1)'

run-demo: $(BUILD)/kremperf
	@$(RM) -r $(DEMO) && install -D -m 644 -t $(DEMO) examples/demo.c
	$(call demo_step,cc -O2 -g demo.c -o demo -lm)
	$(call demo_step,kremperf record ./demo)
	$(call demo_step,kremperf plan --cores 8)
	$(call demo_step,kremperf explain demo.c:15)
	$(call demo_step,kremperf verify --cores 8 ./demo)
	$(call demo_step,kremperf plan --cores 8 --patch)
	$(call demo_step,kremperf tune --time-limit 40s --build "cc -O2 -g -fopenmp demo.c -o demo -lm" ./demo >tuned.patch)
