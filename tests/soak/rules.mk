# Long runs, outside `make test`. They need root.

SOAK_SECONDS ?= 600
SOAK_CYCLES ?= 200
SOAK_JVMS ?= 1000
SOAK = BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON)

.PHONY: soak
soak: $(PROGRAM) $(BUILD)/workloads/classes.stamp
	$(SOAK) tests/soak/agent.py --seconds $(SOAK_SECONDS) --cycles $(SOAK_CYCLES) $(SOAK_JDKS)

.PHONY: soak-host
soak-host: $(PROGRAM) $(BUILD)/workloads/classes.stamp $(BUILD)/workloads/known_calls
	$(SOAK) tests/soak/host.py --seconds $(SOAK_SECONDS)

.PHONY: soak-starts
soak-starts: $(PROGRAM) $(BUILD)/workloads/classes.stamp
	$(SOAK) tests/soak/starts.py --count $(SOAK_JVMS)
