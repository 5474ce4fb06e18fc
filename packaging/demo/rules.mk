# Profiles a small Java program, prints its hot spots, and leaves its recording and flame graph.
# Under sudo the program and the files are the invoking user's, who may not reach the checkout.

.PHONY: demo
demo: $(PROGRAM)
	@folder=$$(mktemp -dt asprof-demo.XXXX) && chown "$${SUDO_UID:-$$(id -u)}" $$folder && \
	umask 022 && $(JDK)/bin/javac -d $$folder packaging/demo/Shop.java && cd $$folder && \
	$(abspath $(PROGRAM)) record -f $$folder/demo.data -- $(JDK)/bin/java -cp . Shop && echo && \
	$(abspath $(PROGRAM)) report demo.data --thread main -o flat=4 --reverse --depth 5 --minwidth 1 && \
	$(abspath $(PROGRAM)) report demo.data -f flame.html && \
	echo && echo "The flame graph is $$folder/flame.html"
