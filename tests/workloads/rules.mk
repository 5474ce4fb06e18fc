# Programs for the tests to profile, built into $(BUILD)/workloads:
#   NAME.c      a program, without frame pointers
#   libNAME.c   a library, for JNI or to preload
#   NAME.java   a class for Java 8. A test compiles those in subfolders with the JDK that they need.

WORKLOADS := $(BUILD)/workloads
WORKLOAD_LIBRARIES := $(wildcard tests/workloads/lib*.c)
WORKLOAD_PROGRAMS := $(filter-out $(WORKLOAD_LIBRARIES),$(wildcard tests/workloads/*.c))
WORKLOAD_FLAGS = $(SOURCE_FLAGS) -O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls -pthread

TEST_PROGRAMS += $(WORKLOAD_PROGRAMS:tests/workloads/%.c=$(WORKLOADS)/%) \
	$(WORKLOAD_LIBRARIES:tests/workloads/%.c=$(WORKLOADS)/%.so) $(WORKLOADS)/classes.stamp

$(WORKLOADS)/lib%.so: tests/workloads/lib%.c
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) $(JNI_INCLUDES) -Wno-missing-prototypes -shared -fPIC -o $@ $<

$(WORKLOADS)/%: tests/workloads/%.c
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) $(JNI_INCLUDES) -o $@ $< -lm -ldl

$(WORKLOADS)/classes.stamp: $(wildcard tests/workloads/*.java)
	@mkdir -p $(@D)
	$(JDK)/bin/javac -encoding UTF-8 -source 8 -target 8 -Xlint:all,-options -Werror \
		-XDignore.symbol.file -g -d $(@D) $^
	@touch $@
