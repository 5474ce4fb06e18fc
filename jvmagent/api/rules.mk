# The Java API: one jar for Java 8 and later.

JAR := $(BUILD)/asprof-sys.jar
JAR_CLASSES := $(BUILD)/api

all: $(JAR)
TEST_PROGRAMS += $(JAR)

$(JAR): $(wildcard jvmagent/api/asprof/*.java) symbolizer/base/version.h
	rm -rf $(JAR_CLASSES)
	$(JDK)/bin/javac --release 8 -Xlint:all,-options -Werror -g -d $(JAR_CLASSES) $(filter %.java,$^)
	printf 'Automatic-Module-Name: asprof\nImplementation-Version: $(VERSION)\n' >$(JAR_CLASSES)/manifest
	$(JDK)/bin/jar cfm $@ $(JAR_CLASSES)/manifest -C $(JAR_CLASSES) asprof
