# The assembler embeds these, so the compiler does not list them as dependencies.
$(BUILD)/cli/html_report.o: $(wildcard cli/html/*)
