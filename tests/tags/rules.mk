# Programs that set tags, built into $(BUILD)/tags.

TAGS := $(BUILD)/tags
OTEL_DIALECTS := descriptor general initial
OTEL_FLAGS_descriptor := -mtls-dialect=gnu2
OTEL_FLAGS_general := -mtls-dialect=gnu
OTEL_FLAGS_initial := -ftls-model=initial-exec
# Too large for the room that glibc keeps beside the thread pointer for libraries that come later.
OTEL_FLAGS_large := -mtls-dialect=gnu2 -DBALLAST_BYTES=65536

TEST_PROGRAMS += $(TAGS)/classes.stamp $(TAGS)/otel_service $(TAGS)/otel_service_whole \
	$(patsubst %,$(TAGS)/libotel_%.so,$(OTEL_DIALECTS) large)

$(TAGS)/classes.stamp: $(wildcard tests/tags/*.java) $(BUILD)/asprof-sys.jar
	@mkdir -p $(@D)
	$(JDK)/bin/javac -encoding UTF-8 --release 8 -Xlint:all,-options,-try -Werror -g \
		-cp $(BUILD)/asprof-sys.jar -d $(@D) $(filter %.java,$^)
	@touch $@

$(TAGS)/libotel_%.so: tests/tags/otel_sdk.c
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) $(OTEL_FLAGS_$*) -shared -fPIC -o $@ $<

$(TAGS)/otel_service: tests/tags/otel_service.c
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -o $@ $< -ldl

$(TAGS)/otel_service_whole: tests/tags/otel_service.c tests/tags/otel_sdk.c
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -rdynamic -o $@ $^ -ldl
