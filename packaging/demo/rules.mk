# Profiles a small Java program with the agent and the walker, prints its hot spots, and leaves its
# recording and flame graph. Then it reads the JIT method map from a second run of the program.
# Under sudo the recorded program and the files are the invoking user's, who may not reach the
# checkout.

.PHONY: demo
demo: $(PROGRAM)
	@folder=$$(mktemp -dt asprof-demo.XXXX) && chown "$${SUDO_UID:-$$(id -u)}" $$folder && \
	umask 022 && $(JDK)/bin/javac -d $$folder packaging/demo/Shop.java && cd $$folder && \
	$(abspath $(PROGRAM)) record --java agent -f $$folder/demo.data -- $(JDK)/bin/java -cp . Shop && \
	echo && \
	$(abspath $(PROGRAM)) report demo.data --thread main -o flat=4 --reverse --depth 5 --minwidth 1 && \
	$(abspath $(PROGRAM)) report demo.data -f flame.html && \
	echo && echo "From the agent's JIT method map (address, size, method):" && \
	{ $(JDK)/bin/java -cp . Shop >/dev/null 2>&1 & sleep 1; \
		$(abspath $(PROGRAM)) perf-map -p $$! -f shop.map 2>map.log || cat map.log; kill $$!; } && \
	grep ' Shop\.' shop.map && \
	echo && echo "The flame graph is $$folder/flame.html"
