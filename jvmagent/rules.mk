# The agent: a library that the program carries and that -agentpath can load. It needs the headers
# of JDK 11 or later to build, and runs on 8 too.

AGENT := $(BUILD)/libasprof-agent.so
AGENT_SOURCES := $(wildcard jvmagent/*.c $(CPU_FOLDER)/agent/*.c) $(CPU_FOLDER)/instruction.c
AGENT_OBJECTS := $(AGENT_SOURCES:%.c=$(BUILD)/agent/%.o)

LAUNCHER := $(BUILD)/libasprof-launch.so

all: $(AGENT)

$(BUILD)/agent/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(JNI_INCLUDES) -include jvmagent/old_glibc.h -O2 -g -fPIC -fvisibility=hidden \
		-fstack-protector-strong -U_FORTIFY_SOURCE -ffunction-sections -fdata-sections -c -o $@ $<

# `now`: lazy binding is not safe in a signal handler. `nodelete`: its thread outlives any dlclose.
$(AGENT): $(AGENT_OBJECTS)
	$(CC) -shared -Wl,-z,relro,-z,now,-z,nodelete,-z,defs,-z,noexecstack,--strip-debug \
		-Wl,--gc-sections -o $@ $^

# It is preloaded into any program, on any libc, so it names no library and no symbol version.
$(LAUNCHER): jvmagent/launch/launch.c jvmagent/protocol.h
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(JNI_INCLUDES) -O2 -fPIC -fvisibility=hidden -fno-stack-protector \
		-U_FORTIFY_SOURCE -shared -nostdlib -Wl,-z,relro,-z,now,-z,noexecstack -o $@ $<

$(call objects_of,collector/jvm/attach/attach.c): $(AGENT)
$(call objects_of,collector/jvm/attach/launch_folder.c): $(LAUNCHER)

-include $(AGENT_OBJECTS:.o=.d)
