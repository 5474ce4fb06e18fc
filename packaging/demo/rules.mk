# Profiles a small Java program, and prints its hot spots.

.PHONY: demo
demo: $(PROGRAM)
	@folder=$$(mktemp -d) && trap 'rm -r $$folder' EXIT && chmod 1777 $$folder && \
	$(JDK)/bin/javac -d $$folder packaging/demo/Shop.java && \
	$(PROGRAM) record -f $$folder/demo.data -f - -o flat=5 --reverse --depth 4 \
		-- $(JDK)/bin/java -cp $$folder Shop
