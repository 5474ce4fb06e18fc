# The agent: a library that the program carries and that -agentpath can load. It needs the headers
# of JDK 11 or later to build, and runs on 8 too.

AGENT := $(BUILD)/libasprof-agent.so
AGENT_SOURCES := $(wildcard jvmagent/*.c) symbolizer/elf/instruction_x86_64.c
AGENT_OBJECTS := $(AGENT_SOURCES:%.c=$(BUILD)/agent/%.o)

all: $(AGENT)

$(BUILD)/agent/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(JNI_INCLUDES) -include jvmagent/old_glibc.h -O2 -g -fPIC -fvisibility=hidden \
		-fstack-protector-strong -U_FORTIFY_SOURCE -c -o $@ $<

# `now`: lazy binding is not safe in a signal handler. `nodelete`: its thread outlives any dlclose.
$(AGENT): $(AGENT_OBJECTS)
	$(CC) -shared -Wl,-z,relro,-z,now,-z,nodelete,-z,defs,-z,noexecstack,--strip-debug -o $@ $^

$(call objects_of,collector/jvm/attach.c): $(AGENT)

-include $(AGENT_OBJECTS:.o=.d)
