# `make demo`: records and verifies the demo program, and prints its plan.
.PHONY: run-demo
run-demo: $(BUILD)/kremperf $(BUILD)/demo
	$(BUILD)/kremperf record -o $(BUILD)/demo.data -- $(BUILD)/demo
	$(BUILD)/kremperf verify -i $(BUILD)/demo.data --cores 8 -- $(BUILD)/demo
	$(BUILD)/kremperf plan -i $(BUILD)/demo.data --cores 8

$(BUILD)/demo: examples/demo.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -o $@ $< -lm
