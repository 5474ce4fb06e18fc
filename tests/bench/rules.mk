# `make bench` measures asprof-sys beside its peers; docs/internals/measuring.md has the method.
# BENCH_FLAGS='--rounds 1 wall pause' runs some parts, briefly.

BENCH := $(BUILD)/bench
BENCH_PROGRAMS := $(BENCH)/classes.stamp $(BENCH)/replay_rate $(BENCH)/make_day
BENCH_TIMED_CALLS := recorder_lock recorder_unlock recording_writer_take

TEST_PROGRAMS += $(BENCH_PROGRAMS)

.PHONY: bench
bench: $(PROGRAM) $(BENCH_PROGRAMS) $(BUILD)/tags/classes.stamp
	@BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/bench.py $(BENCH_FLAGS)

# How many stacks of real programs are whole; docs/performance.md has the figures.
.PHONY: completeness
completeness: $(PROGRAM) $(BUILD)/workloads/classes.stamp
	@BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/completeness.py $(BENCH_FLAGS)

# How well warm code without DebugNonSafepoints is placed; docs/performance.md has the figures.
.PHONY: bench-inlining
bench-inlining: $(PROGRAM) $(BUILD)/workloads/classes.stamp
	@BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/inlining.py $(BENCH_FLAGS)

# What `stalls` costs a target; docs/performance.md has the figures.
.PHONY: bench-stalls
bench-stalls: $(PROGRAM) $(BENCH)/classes.stamp
	@BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e unshare --pid --fork --mount-proc --kill-child sh -c \
		'mkdir -p /tmp/hsperfdata_root && mount -t tmpfs -o mode=755 none /tmp/hsperfdata_root && \
		$(PYTHON) tests/bench/stall_costs.py $(BENCH_FLAGS)'

$(BENCH)/classes.stamp: $(wildcard tests/bench/*.java) tests/workloads/JavacLoop.java \
	tests/workloads/DeepRecursion.java
	@mkdir -p $(@D)
	$(JDK)/bin/javac -source 8 -target 8 -Xlint:all,-options -Werror -XDignore.symbol.file \
		-d $(@D) $^
	@touch $@

$(BENCH)/replay_rate: $(BUILD)/objects/tests/bench/replay_rate.o \
	$(filter-out %/cli/main.o,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(BENCH_TIMED_CALLS:%=-Wl,--wrap=%) -o $@ $^ $(LDLIBS)

$(BENCH)/make_day: $(BUILD)/objects/tests/bench/make_day.o \
	$(filter $(BUILD)/objects/symbolizer/%,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

-include $(BUILD)/objects/tests/bench/replay_rate.d $(BUILD)/objects/tests/bench/make_day.d
