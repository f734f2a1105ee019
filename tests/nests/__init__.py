"""Random loop nests, their true dependences, and what kremperf makes of them."""
