# These tests open events themselves, as well as preloading the mock into kremperf.
$(BUILD)/tests/test_counters: $(BUILD)/tests/programs/mock_pmu.o
